//! Reads Khronos's registries.

use roxmltree::{Document, Node};

use crate::model::{Declaration, Model, Record, Values, number};

const C_TYPES: &str = "
    i8=int8_t,khronos_int8_t
    u8=uint8_t,khronos_uint8_t,unsigned char
    i16=int16_t,khronos_int16_t
    u16=uint16_t,khronos_uint16_t,unsigned short
    i32=int,int32_t,khronos_int32_t,EGLint
    u32=unsigned int,uint32_t,xcb_window_t,xcb_visualid_t
    i64=int64_t,long,intptr_t,khronos_int64_t,khronos_intptr_t,khronos_ssize_t,khronos_stime_nanoseconds_t
    u64=uint64_t,size_t,unsigned long,khronos_uint64_t,khronos_utime_nanoseconds_t
    f32=float,khronos_float_t
    f64=double
    bool=VkBool32,EGLBoolean,Bool
    u32=GLhandleARB
    ptr=XID,Window,VisualID,RROutput";

/// Extensions number their values from here, a thousand each.
const FIRST_EXTENSION: i64 = 1_000_000_000;

fn tagged<'a>(node: Node<'a, 'a>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    let is_ours = |it: &Node| {
        it.attribute("api")
            .is_none_or(|it| it.split(',').any(|it| !["vulkansc", "vulkanbase"].contains(&it)))
    };
    node.children().filter(move |it| it.has_tag_name(tag) && is_ours(it))
}

/// Those of one kind in all of the registry's lists of that kind.
fn listed<'a>(
    root: Node<'a, 'a>,
    list: &'static str,
    tag: &'static str,
) -> impl Iterator<Item = Node<'a, 'a>> {
    tagged(root, list).flat_map(move |it| tagged(it, tag))
}

fn text(node: Node) -> String {
    let texts = node
        .descendants()
        .filter(|it| it.is_text() && !it.ancestors().any(|it| it.has_tag_name("comment")));
    Vec::from_iter(texts.filter_map(|it| it.text())).join(" ").replace("[ ", "[").replace(" ]", "]")
}

fn name_of<'a>(node: Node<'a, 'a>) -> Option<&'a str> {
    node.attribute("name").or_else(|| node.descendants().find(|it| it.has_tag_name("name"))?.text())
}

fn declaration(node: Node) -> Declaration {
    let count =
        node.attribute("altlen").or(node.attribute("len")).and_then(|it| it.split(',').next());
    Declaration { count: count.map(|it| it.replace(' ', "")), ..Declaration::parse(&text(node)) }
}

fn add_typedef(model: &mut Model, node: Node) {
    let (text, Some(name)) = (text(node), name_of(node)) else { return };
    if text.starts_with("typedef") {
        let base = if text.contains('*') { "ptr".into() } else { Declaration::parse(&text).base };
        model.aliases.entry(name.into()).or_insert(base);
    }
}

fn add_commands(model: &mut Model, root: Node, read: impl Fn(&Model, Node) -> Declaration) {
    for command in listed(root, "commands", "command") {
        let all = Vec::from_iter(
            tagged(command, "proto").chain(tagged(command, "param")).map(|it| read(model, it)),
        );
        model.functions.extend(all.first().map(|it| (it.name.clone(), all.clone())));
    }
    for command in listed(root, "commands", "command") {
        let original = command.attribute("alias").and_then(|it| model.functions.get(it)).cloned();
        model.functions.extend(command.attribute("name").map(Into::into).zip(original));
    }
}

fn vulkan_value(node: Node) -> Option<i64> {
    let own = |name| node.attribute(name).and_then(number);
    let extension = || {
        own("extnumber")
            .or_else(|| node.ancestors().find_map(|it| it.attribute("number").and_then(number)))
    };
    let sign = if node.has_attribute("dir") { -1 } else { 1 };
    own("value")
        .or(own("bitpos").map(|it| 1 << it))
        .or_else(|| Some(sign * (FIRST_EXTENSION + 1000 * (extension()? - 1) + own("offset")?)))
}

fn add_vulkan_values(model: &mut Model, root: Node) {
    for list in tagged(root, "enums") {
        let mut values = Values {
            is_mask: list.attribute("type") == Some("bitmask"),
            is_wide: list.has_attribute("bitwidth"),
            ..Values::default()
        };
        for (value, name) in
            tagged(list, "enum").filter_map(|it| vulkan_value(it).zip(it.attribute("name")))
        {
            values.add(value, name);
            model.constants.insert(name.into(), value as u64);
        }
        model.values.extend(list.attribute("name").map(|it| (it.into(), values)));
    }
    let extensions = listed(root, "extensions", "extension")
        .filter(|it| it.attribute("supported") != Some("disabled"));
    for node in
        tagged(root, "feature").chain(extensions).flat_map(|it| listed(it, "require", "enum"))
    {
        let values = node.attribute("extends").and_then(|it| model.values.get_mut(it));
        if let (Some(values), Some(value), Some(name)) =
            (values, vulkan_value(node), node.attribute("name"))
        {
            values.add(value, name);
            model.constants.insert(name.into(), value as u64);
        }
    }
}

pub fn vulkan(xml: &str) -> anyhow::Result<Model> {
    let (document, mut model, mut chain) =
        (Document::parse(xml)?, Model::default(), Values::default());
    let root = document.root_element();
    model.alias_all(C_TYPES);
    add_vulkan_values(&mut model, root);
    for (node, name) in listed(root, "types", "type").filter_map(|it| Some((it, name_of(it)?))) {
        let bits = node
            .attribute("requires")
            .or(node.attribute("bitvalues"))
            .filter(|it| model.values.contains_key(*it));
        match (node.attribute("category"), node.attribute("alias").or(bits)) {
            (_, Some(other)) => _ = model.aliases.insert(name.into(), other.into()),
            (Some("handle" | "funcpointer"), _) => {
                _ = model.aliases.insert(name.into(), "ptr".into())
            }
            (Some(kind @ ("struct" | "union")), _) => {
                let mut members = Vec::from_iter(tagged(node, "member").map(declaration));
                for next in members.iter_mut().filter(|it| it.name == "pNext") {
                    (next.base, next.stars) = ("next".into(), 0);
                }
                let tag = tagged(node, "member")
                    .find_map(|it| model.constants.get(it.attribute("values")?));
                if let Some(&tag) = tag.filter(|_| node.has_attribute("structextends")) {
                    chain.add(tag as i64, name);
                }
                model.records.insert(name.into(), Record { is_union: kind == "union", members });
            }
            _ => add_typedef(&mut model, node),
        }
    }
    // The chain's list names the structures in place of this.
    model.values.remove("VkStructureType");
    model.alias_all("i32=VkStructureType");
    model.roots.extend(chain.names.values().cloned().chain(["VkChain".into()]));
    model.values.insert("VkChain".into(), chain);
    add_commands(&mut model, root, |_, node| declaration(node));
    Ok(model)
}

/// A group has its bits and its small values. All other values are in `GLenum`.
fn add_opengl_values(model: &mut Model, root: Node) {
    const SMALL: std::ops::Range<i64> = 0..0x100;

    for list in tagged(root, "enums") {
        let is_mask = list.attribute("type") == Some("bitmask");
        for node in tagged(list, "enum") {
            let (Some(value), Some(name)) =
                (node.attribute("value").and_then(number), node.attribute("name"))
            else {
                continue;
            };
            let groups = node.attribute("group").into_iter().flat_map(|it| it.split(','));
            let groups = match is_mask || SMALL.contains(&value) {
                true => Vec::from_iter(groups.map(|it| format!("GL{it}"))),
                false => vec![if name.starts_with("EGL") { "EGLenum" } else { "GLenum" }.into()],
            };
            for group in groups {
                model
                    .values
                    .entry(group)
                    .or_insert(Values { is_mask, ..Values::default() })
                    .add(value, name);
            }
        }
    }
}

pub fn opengl(registries: &[String]) -> anyhow::Result<Model> {
    let mut model = Model { roots: vec!["GLenum".into(), "EGLenum".into()], ..Model::default() };
    model.alias_all(C_TYPES);
    model.alias_all("GLenum=GLenum\nEGLenum=EGLenum");
    for xml in registries {
        let document = Document::parse(xml.trim_start_matches('\u{feff}'))?;
        let root = document.root_element();
        listed(root, "types", "type").for_each(|it| add_typedef(&mut model, it));
        // GLX's values are no parameter's type, and some equal OpenGL's.
        if listed(root, "commands", "command")
            .all(|it| name_of(it).is_none_or(|it| !it.starts_with("glX")))
        {
            add_opengl_values(&mut model, root);
        }
        add_commands(&mut model, root, |model, node| {
            let own = declaration(node);
            let group = node
                .attribute("group")
                .map(|it| format!("GL{it}"))
                .filter(|it| model.values.contains_key(it));
            let base = match (own.base.as_str(), own.name.as_str()) {
                ("GLenum" | "GLbitfield", _) => group,
                ("GLint", "internalformat") => Some("GLenum".into()),
                ("GLubyte", _) if node.attribute("group") == Some("String") => Some("char".into()),
                _ => None,
            };
            Declaration { base: base.unwrap_or(own.base.clone()), ..own }
        });
    }
    Ok(model)
}
