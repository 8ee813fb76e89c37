//! Makes `gpu_metrics` tables from the widths of their fields, aligned as C does it, so that the
//! decoder's offsets are checked by other means than themselves.

/// A field is `BYTES`, `BYTESxCOUNT` or either with `:NAME`. Fields after the last that is read
/// are left out.
fn fields(format: u8, content: u8) -> String {
    const CARD: &str = "2:edge 2:hotspot 2:mem 2:vrgfx 2:vrsoc 2:vrmem 2:load 2:umc 2 2:power";
    const CARD_CLOCKS: &str = "2:average_sclk 2x6 2:sclk 2 2:mclk 2x4";
    const INSTINCT: &str = "2:hotspot 2:mem 2:vrsoc 2:power 2:load 2:umc";
    const LINKS: &str = "2x4 4x2 8x5";
    const CLOCKS: &str = "8 2x8:sclk 2x12 2:mclk";
    const APU: &str = "2:edge 2:soc 2x10 2:load 2";
    const APU_REST: &str = "2:power 2:cpu_power 2:soc_power 2:gfx_power 2x8
        2:average_sclk 2 2:average_mclk 2x3 2:sclk 2 2:mclk";
    match (format, content) {
        (1, 0) => format!("8 {CARD} 4 {CARD_CLOCKS}"),
        (1, 1..=3) => format!("{CARD} 8 8 {CARD_CLOCKS}"),
        (1, 4) => format!("{INSTINCT} 2x4 8:energy 8 4x2 {LINKS} 8x16 {CLOCKS}"),
        (1, 5) => format!("{INSTINCT} 2x36 8:energy 8 4x2 {LINKS} 4x2 8x16 {CLOCKS}"),
        (1, 6) => format!("{INSTINCT} 8:energy 8 4x7 {LINKS} 4x2 8x16 {CLOCKS}"),
        (1, 7 | 8) => format!("{INSTINCT} 8 8:energy 8 4x7 {LINKS} 4x2 8x16 2x9 {CLOCKS}"),
        (2, 0) => format!("8 {APU} {APU_REST}"),
        (2, _) => format!("{APU} 8 {APU_REST}"),
        _ => "2:edge 2:soc 2x17 2:load 2x29 8 4:socket_power 2:npu_power 4:power 4:gfx_power 4
            4:cpu_power 2x19 2:sclk 2x5 2:mclk"
            .into(),
    }
}

fn with_header(format: u8, content: u8, mut bytes: Vec<u8>) -> Vec<u8> {
    let [low, high] = (bytes.len() as u16).to_le_bytes();
    bytes[..4].copy_from_slice(&[low, high, format, content]);
    bytes
}

/// Everything but `values` is "not supported". A name that repeats fills the next instance.
pub fn fixed(format: u8, content: u8, values: &[(&str, u64)]) -> Vec<u8> {
    let mut bytes = vec![0; 4];
    for field in fields(format, content).split_whitespace() {
        let (shape, name) = field.split_once(':').unwrap_or((field, ""));
        let (width, count) = shape.split_once('x').unwrap_or((shape, "1"));
        let [width, count] = [width, count].map(|text| text.parse::<usize>().expect("a number"));
        bytes.resize(bytes.len().next_multiple_of(width), 0xFF);
        let mut given = values.iter().filter(|(key, _)| *key == name);
        for _ in 0..count {
            let value = given.next().map_or(u64::MAX, |&(_, value)| value);
            bytes.extend(&value.to_le_bytes()[..width]);
        }
    }
    with_header(format, content, bytes)
}

/// Version 1.9, from each attribute's unit, type, id and values.
pub fn described(attributes: &[(u64, u64, u64, &[i64])]) -> Vec<u8> {
    let mut bytes = vec![0; 4];
    bytes.extend((attributes.len() as u32).to_le_bytes());
    for &(unit, kind, id, values) in attributes {
        bytes.extend((unit << 24 | kind << 20 | id << 10 | values.len() as u64).to_le_bytes());
        for value in values {
            bytes.extend(&value.to_le_bytes()[..1 << (kind / 2).min(3)]);
        }
    }
    with_header(1, 9, bytes)
}
