//! The functions and types of the graphics APIs, from tables that `hetscope-graphics-tables` writes.
//!
//! A table's lines are sorted, so it is searched in place, and costs a program nothing until then.
//!
//! | line | is |
//! | --- | --- |
//! | `NAME fn TYPE NAME:TYPE…` | A function, with its result and parameters. |
//! | `NAME struct BYTES NAME:TYPE@OFFSET…` | A structure or a union. |
//! | `NAME enum BYTES VALUE=NAME…`, or `mask` | Named values or bits. |
//! | `IID interface METHOD…` | A COM interface, by the bytes of its id. |
//!
//! A type is a line's name, `i8` to `u64`, `f32`, `f64`, `bool`, `char`, `void`, `ptr` for a handle, or
//! `next` for Vulkan's chains. Before it, `*` makes a pointer to input, `&` one to output, and `[4]` an
//! array. `*{count}` says how many there are, by a neighbour's name, a number, or their product or quotient.

#![forbid(unsafe_code)]

mod describe;

pub use self::describe::Memory;

#[derive(Clone, Copy)]
pub struct Table(&'static str);

pub static VULKAN: Table = Table(include_str!("../tables/vulkan.txt"));
/// With GLX and EGL.
pub static OPENGL: Table = Table(include_str!("../tables/opengl.txt"));
pub static D3D12: Table = Table(include_str!("../tables/d3d12.txt"));

#[derive(Clone, Copy)]
pub struct Signature {
    pub name: &'static str,
    pub result: &'static str,
    parameters: &'static str,
    table: Table,
}

/// Each name and type in a list of `NAME:TYPE`.
fn typed(list: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    list.split(' ').filter_map(|it| it.split_once(':'))
}

fn first_word(text: &'static str) -> (&'static str, &'static str) {
    text.split_once(' ').unwrap_or((text, ""))
}

impl Table {
    /// Its name, its kind and the rest.
    fn line(self, name: &str) -> Option<[&'static str; 3]> {
        let mut part = self.0;
        while !part.is_empty() {
            let start = part[..part.len() / 2].rfind('\n').map_or(0, |it| it + 1);
            let (line, after) = part[start..].split_once('\n')?;
            let (own, rest) = first_word(line);
            match name.cmp(own) {
                std::cmp::Ordering::Less => part = &part[..start],
                std::cmp::Ordering::Greater => part = after,
                std::cmp::Ordering::Equal => {
                    return Some(first_word(rest)).map(|it| [own, it.0, it.1]);
                }
            }
        }
        None
    }

    pub fn function(self, name: &str) -> Option<Signature> {
        let [name, "fn", rest] = self.line(name)? else { return None };
        let (result, parameters) = first_word(rest);
        Some(Signature { name, result, parameters, table: self })
    }

    pub fn functions(self) -> impl Iterator<Item = Signature> {
        self.0.lines().filter_map(move |it| self.function(first_word(it).0))
    }

    /// In the order of the interface's table.
    pub fn methods(self, id: [u8; 16]) -> impl Iterator<Item = Signature> {
        let names = self.line(&format!("{:032x}", u128::from_be_bytes(id))).map_or("", |it| it[2]);
        names.split(' ').map_while(move |it| self.function(it))
    }

    fn values(self, kind: &str) -> impl Iterator<Item = (i64, &'static str)> {
        let pairs =
            self.line(kind).map_or("", |it| it[2]).split(' ').filter_map(|it| it.split_once('='));
        pairs.filter_map(|(value, name)| Some((value.parse().ok()?, name)))
    }

    /// The name of a value of an enumeration.
    pub fn constant(self, kind: &str, value: i64) -> Option<&'static str> {
        self.values(kind).find(|it| it.0 == value).map(|it| it.1)
    }
}

/// The name of the code with which a function has failed.
pub fn error_name(function: &str, code: i32) -> Option<&'static str> {
    let (table, kind) = match function {
        _ if function.contains("::") || function.starts_with("vkd3d") => (D3D12, "HRESULT"),
        _ if function.starts_with("vk") => (VULKAN, "VkResult"),
        _ if function.starts_with("egl") => (OPENGL, "EGLenum"),
        _ => (OPENGL, function.starts_with("gl").then_some("GLenum")?),
    };
    table.constant(kind, code.into())
}

impl Signature {
    /// Their names and types.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, &'static str)> + Clone + use<> {
        typed(self.parameters)
    }

    /// Of the first parameter that has one of these names.
    pub fn position(&self, names: &[&str]) -> Option<usize> {
        self.parameters().position(|it| names.contains(&it.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_found_and_no_other() {
        for table in [VULKAN, OPENGL, D3D12] {
            for name in table.0.lines().map(|it| first_word(it).0) {
                assert_eq!(table.line(name).map(|it| it[0]), Some(name));
                assert_eq!(table.line(&format!("{name}?")), None);
            }
            assert_eq!(table.line(""), None);
        }
    }

    #[test]
    fn an_interface_lists_its_methods_in_order() {
        let queue = [
            0xa6, 0x70, 0xc8, 0x0e, 0x7e, 0x5d, 0x22, 0x4c, 0x8c, 0xfc, 0x5b, 0xaa, 0xe0, 0x76,
            0x16, 0xed,
        ];
        let names = Vec::from_iter(D3D12.methods(queue).map(|it| it.name));
        assert_eq!(
            (names.len(), names[2], names[10]),
            (19, "IUnknown::Release", "ID3D12CommandQueue::ExecuteCommandLists")
        );
    }
}
