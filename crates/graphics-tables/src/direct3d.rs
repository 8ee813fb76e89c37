//! Reads Direct3D 12's declarations from vkd3d's headers, which a compiler of IDL has written in one manner.

use crate::model::{Declaration, Model, Record, Values, number};

const WINDOWS_TYPES: &str = "
    u8=BYTE,UINT8
    u16=UINT16
    i32=INT,LONG,int
    u32=UINT,ULONG,DWORD,UINT32
    u64=UINT64,SIZE_T
    f32=FLOAT,float
    bool=BOOL,WINBOOL
    ptr=HANDLE,REFGUID
    iid=REFIID";

/// Those of vkd3d's own that make objects or wait.
const FUNCTIONS: [&str; 3] = [
    "HRESULT vkd3d_create_device, const void *create_info, REFIID riid, void **device",
    "HRESULT vkd3d_create_image_resource, void *device, const void *create_info, void **resource",
    "UINT vkd3d_wait_event, HANDLE event, UINT milliseconds",
];
const RESULTS: [(u32, &str); 9] = [
    (0, "S_OK"),
    (1, "S_FALSE"),
    (0x8000_4001, "E_NOTIMPL"),
    (0x8000_4002, "E_NOINTERFACE"),
    (0x8000_4003, "E_POINTER"),
    (0x8000_4005, "E_FAIL"),
    (0x8007_000e, "E_OUTOFMEMORY"),
    (0x8007_0057, "E_INVALIDARG"),
    (0x887a_0005, "DXGI_ERROR_DEVICE_REMOVED"),
];

type Lines<'a> = std::str::Lines<'a>;

/// The headers do not say how long arrays are. A count comes right before its array, or after it in a structure.
fn add_counts(all: &mut [Declaration]) {
    let is_count = |it: &Declaration| {
        it.stars == 0 && (it.name.ends_with("count") || it.name.starts_with("Num"))
    };
    for index in 1..all.len() {
        if is_count(&all[index - 1]) && all[index].is_const && all[index].name.ends_with('s') {
            all[index].count = Some(all[index - 1].name.clone());
        } else if is_count(&all[index]) && all[index - 1].stars > 0 {
            all[index - 1].count.get_or_insert(all[index].name.clone());
        }
    }
}

/// Up to its closing brace. Returns the name after that.
fn read_record(model: &mut Model, name: &str, is_union: bool, lines: &mut Lines) -> String {
    let mut members = Vec::new();
    while let Some(line) = lines.next().map(str::trim) {
        if let Some(rest) = line.strip_prefix('}') {
            add_counts(&mut members);
            model.records.insert(name.into(), Record { is_union, members });
            return Some(rest.trim_matches([' ', ';']))
                .filter(|it| !it.starts_with("__"))
                .unwrap_or_default()
                .into();
        } else if line.ends_with('{') {
            let base = format!("{name}.{}", members.len());
            members.push(Declaration {
                name: read_record(model, &base, line.contains("union"), lines),
                base,
                ..Declaration::default()
            });
        } else {
            members.push(Declaration::parse(line.trim_end_matches(';')));
        }
    }
    String::new()
}

/// Each is named after the interface that declares it.
fn read_methods(model: &mut Model, text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for (owner, methods) in
        text.split("/*** ").skip(1).filter_map(|it| it.split_once(" methods ***/"))
    {
        for (result, rest) in
            methods.split(';').filter_map(|it| it.split_once("(STDMETHODCALLTYPE *"))
        {
            let Some((name, parameters)) = rest.trim_end_matches(')').split_once(")(") else {
                continue;
            };
            let parameters = parameters.split(',').map(|it| Declaration::parse(it.trim()));
            let mut all = Vec::from_iter(
                [Declaration::parse(&format!("{} result", result.trim()))]
                    .into_iter()
                    .chain(parameters),
            );
            add_counts(&mut all);
            model.functions.insert(format!("{owner}::{name}"), all);
            names.push(format!("{owner}::{name}"));
        }
    }
    names
}

/// Its bytes as they lie in memory.
fn id(numbers: &str) -> String {
    let bytes = numbers.split(',').filter_map(number).zip([4, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1]);
    bytes
        .flat_map(|(it, size)| it.to_le_bytes().into_iter().take(size))
        .map(|it| format!("{it:02x}"))
        .collect()
}

pub fn read(headers: &str) -> Model {
    let (mut model, mut lines, mut last_id) = (Model::default(), headers.lines(), String::new());
    model.alias_all(WINDOWS_TYPES);
    model.values.insert(
        "HRESULT".into(),
        Values {
            names: RESULTS.map(|it| (i64::from(it.0 as i32), it.1.into())).into(),
            ..Values::default()
        },
    );
    let rectangle =
        ["left", "top", "right", "bottom"].map(|it| Declaration::parse(&format!("LONG {it}")));
    model.records.insert("RECT".into(), Record { is_union: false, members: rectangle.into() });
    // It is a pointer, with a name of its own by which the agent finds the calls that give interfaces.
    model.values.insert("iid".into(), Values { is_wide: true, ..Values::default() });
    while let Some(line) = lines.next() {
        let mut body =
            || Vec::from_iter(lines.by_ref().take_while(|it| !it.starts_with('}'))).join("\n");
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [first, ..] if first.starts_with("DEFINE_GUID(IID_") => {
                last_id = id(line.trim_end_matches(");"))
            }
            ["typedef", "struct", name, "{"] if name.ends_with("Vtbl") => {
                let methods = read_methods(&mut model, &body());
                model.interfaces.insert(last_id.clone(), methods);
            }
            ["typedef", "enum", name, "{"] => {
                let mut values = Values {
                    is_mask: name.ends_with("_FLAGS") || name.ends_with("_STATES"),
                    ..Values::default()
                };
                for (name, value) in body().split(',').filter_map(|it| it.split_once('=')) {
                    number(value)
                        .into_iter()
                        .for_each(|it| values.add(it as i32 as i64, name.trim()));
                }
                model.values.insert(name.into(), values);
            }
            ["typedef", kind @ ("struct" | "union"), name, "{"] => {
                let defined = read_record(&mut model, name, kind == "union", &mut lines);
                model.aliases.insert(defined, name.into());
            }
            ["typedef", base, name] => {
                _ = model.aliases.entry(name.trim_end_matches(';').into()).or_insert(base.into())
            }
            _ => {}
        }
    }
    for all in FUNCTIONS.map(|it| Vec::from_iter(it.split(", ").map(Declaration::parse))) {
        model.functions.insert(all[0].name.clone(), all);
    }
    model
}
