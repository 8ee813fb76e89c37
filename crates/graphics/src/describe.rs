//! A call's arguments as text.

use std::fmt::Write;

use crate::{Signature, Table, first_word, typed};

/// What follows it is left out.
const MOST_BYTES: usize = 3800;
const MOST_ELEMENTS: u64 = 16;
const MOST_LETTERS: usize = 80;
const MOST_DEPTH: usize = 12;

/// Fills the buffer from an address, and returns how far it could. A pointer may be wild where the API ignores it.
pub type Memory<'a> = &'a dyn Fn(u64, &mut [u8]) -> usize;

/// A parameter or a member, with its value if that has at most eight bytes.
struct Field {
    name: &'static str,
    kind: &'static str,
    word: u64,
    address: Option<u64>,
}

struct Writer<'a> {
    table: Table,
    memory: Memory<'a>,
    text: String,
}

/// The count, and the elements' type.
fn array(kind: &'static str) -> Option<(u64, &'static str)> {
    let (count, of) = kind.strip_prefix('[')?.split_once(']')?;
    Some((count.parse().ok()?, of))
}

impl Writer<'_> {
    fn size(&self, kind: &'static str) -> u64 {
        match kind {
            "i8" | "u8" | "char" | "void" => 1,
            "i16" | "u16" => 2,
            "i32" | "u32" | "f32" | "bool" => 4,
            _ => match (array(kind), self.table.line(kind)) {
                (Some((count, of)), _) => count * self.size(of),
                (_, Some([_, _, rest])) => first_word(rest).0.parse().unwrap_or(8),
                _ => 8,
            },
        }
    }

    fn load(&self, kind: &'static str, address: u64) -> Option<u64> {
        let (mut bytes, size) = ([0; 8], self.size(kind).min(8) as usize);
        ((self.memory)(address, &mut bytes[..size]) == size).then(|| u64::from_le_bytes(bytes))
    }

    fn put(&mut self, text: impl std::fmt::Display) {
        let _ = write!(self.text, "{text}");
    }

    /// Works out a text such as `count*16`.
    fn count(&self, text: &str, around: &[Field]) -> Option<u64> {
        let term = |name: &str| {
            let field = || around.iter().find(|it| it.name == name);
            name.parse().ok().or_else(|| match field()?.kind.strip_prefix(['*', '&']) {
                Some(to) => self.load(to, field()?.word),
                None => Some(field()?.word as u32 as i32 as u64),
            })
        };
        match (text.split_once('*'), text.split_once('/')) {
            (Some((left, right)), _) => term(left)?.checked_mul(term(right)?),
            (_, Some((left, right))) => term(left)?.checked_div(term(right)?),
            _ => term(text),
        }
    }

    fn string(&mut self, address: u64, count: u64) {
        let mut bytes = [0; MOST_LETTERS + 1];
        let room = bytes.len().min(count as usize);
        let length = (self.memory)(address, &mut bytes[..room]);
        let letters = bytes[..length].split(|&it| it == 0).next().unwrap_or_default();
        let more = if letters.len() > MOST_LETTERS { "…" } else { "" };
        self.put(format_args!(
            "{:?}{more}",
            String::from_utf8_lossy(&letters[..letters.len().min(MOST_LETTERS)])
        ));
    }

    /// Shows each with `show`, as far as there is room.
    fn list(
        &mut self,
        [open, close]: [&str; 2],
        count: u64,
        most: u64,
        mut show: impl FnMut(&mut Self, u64),
    ) {
        self.put(open);
        for index in 0..count {
            self.put(if index > 0 { ", " } else { "" });
            if index == most || self.text.len() > MOST_BYTES {
                self.put("…");
                break;
            }
            show(self, index);
        }
        self.put(close);
    }

    fn elements(&mut self, of: &'static str, address: u64, count: u64, depth: usize) {
        if of == "char" {
            return self.string(address, count);
        }
        let size = self.size(of);
        self.list(["[", "]"], count, MOST_ELEMENTS, |it, index| {
            it.stored(of, address.wrapping_add(index * size), depth)
        });
    }

    fn stored(&mut self, kind: &'static str, address: u64, depth: usize) {
        match self.load(kind, address) {
            Some(word) => {
                self.value(&Field { name: "", kind, word, address: Some(address) }, &[], depth)
            }
            None => self.put("?"),
        }
    }

    fn pointer(&mut self, to: &'static str, address: u64, around: &[Field], depth: usize) {
        let counted = to.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (count, to) = counted.map_or((None, to), |(count, to)| (self.count(count, around), to));
        match count {
            _ if address == 0 => self.put("null"),
            _ if to == "void" || self.load(to, address).is_none() => {
                self.put(format_args!("{address:#x}"))
            }
            // A length that is negative or 0 says that a zero ends the string.
            _ if to == "char" => {
                self.string(address, count.filter(|&it| it > 0).unwrap_or(u64::MAX))
            }
            Some(count) => self.elements(to, address, count, depth),
            None => self.stored(to, address, depth),
        }
    }

    fn fields(&mut self, brackets: [&str; 2], all: &[Field], depth: usize) {
        // A structure's type is told by its place, or in a chain by its name.
        let shown = Vec::from_iter(
            all.iter().filter(|it| it.name != "sType" && (it.kind, it.word) != ("next", 0)),
        );
        self.list(brackets, shown.len() as u64, u64::MAX, |it, index| {
            let field = shown[index as usize];
            it.put(format_args!("{}{}", field.name, if field.name.is_empty() { "" } else { "=" }));
            it.value(field, all, depth);
        });
    }

    fn structure(&mut self, members: &'static str, whole: &Field, depth: usize) {
        let member = |(name, placed): (&'static str, &'static str)| {
            let (kind, offset) = placed.split_once('@')?;
            let offset: u64 = offset.parse().ok()?;
            let address = whole.address.map(|it| it.wrapping_add(offset));
            let word = address
                .map_or(whole.word.checked_shr(8 * offset as u32), |it| self.load(kind, it))?;
            Some(Field { name, kind, word, address })
        };
        let all = Vec::from_iter(typed(members).filter_map(member));
        self.fields(["{", "}"], &all, depth);
    }

    fn mask(&mut self, kind: &str, word: u64) {
        let named = Vec::from_iter(
            self.table.values(kind).filter(|it| it.0.count_ones() == 1 && word & it.0 as u64 != 0),
        );
        let rest = named.iter().fold(word, |rest, it| rest & !(it.0 as u64));
        let rest = (rest != 0 || word == 0).then(|| format!("{rest:#x}"));
        self.put(Vec::from_iter(named.iter().map(|it| it.1).chain(rest.as_deref())).join("|"));
    }

    fn value(&mut self, field: &Field, around: &[Field], depth: usize) {
        let (kind, unused) = (field.kind, 64 - 8 * self.size(field.kind).clamp(1, 8));
        let (word, signed, depth) =
            (field.word << unused >> unused, (field.word << unused) as i64 >> unused, depth + 1);
        match (kind, array(kind).zip(field.address), self.table.line(kind)) {
            _ if depth > MOST_DEPTH => self.put("…"),
            ("i8" | "i16" | "i32" | "i64" | "char", ..) => self.put(signed),
            ("u8" | "u16" | "u32" | "u64", ..) => self.put(word),
            ("bool", ..) => self.put(word != 0),
            ("f32", ..) => self.put(format_args!("{:?}", f32::from_bits(word as u32))),
            ("f64", ..) => self.put(format_args!("{:?}", f64::from_bits(word))),
            ("next", ..) => match self
                .load("i32", word)
                .and_then(|it| self.table.constant("VkChain", it as i64))
            {
                Some(name) => {
                    self.put(name);
                    self.stored(name, word, depth)
                }
                None => self.put(format_args!("{word:#x}")),
            },
            _ if kind.starts_with(['*', '&']) => self.pointer(&kind[1..], word, around, depth),
            (_, Some(((count, of), address)), _) => self.elements(of, address, count, depth),
            (.., Some([_, "struct", members])) => self.structure(members, field, depth),
            (.., Some([_, "mask", _])) => self.mask(kind, word),
            // OpenGL's small values mean something only within a group, and the others have one name.
            (.., Some([_, "enum", _])) => match self
                .table
                .constant(kind, signed)
                .or_else(|| self.table.constant("GLenum", signed))
            {
                Some(name) => self.put(name),
                None => self.put(signed),
            },
            _ if word == 0 => self.put("null"),
            _ => self.put(format_args!("{word:#x}")),
        }
    }
}

impl Signature {
    /// Such as `(target=GL_TEXTURE_2D, texture=1)`, and the result if there is one. A word holds a float as its bits.
    pub fn describe(
        &self,
        words: impl Iterator<Item = u64>,
        result: u64,
        memory: Memory,
    ) -> String {
        let all = Vec::from_iter(self.parameters().zip(words).map(|((name, kind), word)| Field {
            name,
            kind,
            word,
            address: None,
        }));
        let mut writer = Writer { table: self.table, memory, text: String::new() };
        writer.fields(["(", ")"], &all, 0);
        if self.result != "void" {
            writer.put(" = ");
            writer.value(
                &Field { name: "", kind: self.result, word: result, address: None },
                &[],
                0,
            );
        }
        writer.text
    }
}

#[cfg(test)]
mod tests {
    use crate::{D3D12, OPENGL, Table, VULKAN};

    /// The memory is those words, from address 4096 on.
    fn described(table: Table, name: &str, words: &[u64], result: u64, memory: &[u32]) -> String {
        let bytes = Vec::from_iter(memory.iter().flat_map(|it| it.to_le_bytes()));
        let read = |address: u64, to: &mut [u8]| {
            let from = bytes.get(address.wrapping_sub(4096) as usize..).unwrap_or_default();
            to.iter_mut().zip(from).map(|(to, from)| *to = *from).count()
        };
        table.function(name).unwrap().describe(words.iter().copied(), result, &read)
    }

    #[test]
    fn values_have_their_names() {
        assert_eq!(
            described(OPENGL, "glDrawArrays", &[4, 0xdead_0000_0000, 36], 0, &[]),
            "(mode=GL_TRIANGLES, first=0, count=36)"
        );
        assert_eq!(
            described(OPENGL, "glClear", &[0x4101], 0, &[]),
            "(mask=GL_DEPTH_BUFFER_BIT|GL_COLOR_BUFFER_BIT|0x1)"
        );
        let floats = [0.5_f32, 2.0, -1.0, 3.0].map(f32::to_bits);
        assert_eq!(
            described(OPENGL, "glUniform2fv", &[-1_i64 as u64, 2, 4096], 0, &floats),
            "(location=-1, count=2, value=[0.5, 2.0, -1.0, 3.0])"
        );
        assert_eq!(
            described(OPENGL, "glGetUniformLocation", &[3, 4096], 1, &[0x0a6261]),
            "(program=3, name=\"ab\\n\") = 1"
        );
    }

    #[test]
    fn structures_and_their_chains_are_followed() {
        // A semaphore's description, the type that is chained to it, and the new handle.
        let memory = [9, 0, 4120, 0, 0, 0, 1_000_207_002, 0, 0, 0, 1, 0, 7, 0, 0x50, 0];
        assert_eq!(
            described(VULKAN, "vkCreateSemaphore", &[0x10, 4096, 0, 4152], -2_i64 as u64, &memory),
            "(device=0x10, pCreateInfo={pNext=VkSemaphoreTypeCreateInfo{semaphoreType=VK_SEMAPHORE_TYPE_TIMELINE, initialValue=7}, \
             flags=0}, pAllocator=null, pSemaphore=0x50) = VK_ERROR_OUT_OF_DEVICE_MEMORY"
        );
    }

    #[test]
    fn any_call_with_any_memory_gives_a_bounded_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for table in [VULKAN, OPENGL, D3D12] {
            for function in table.functions() {
                let mut word =
                    || [0, 1, 4096 + 8 * random.u32(..32), random.u32(..)][random.usize(..4)];
                let (words, memory) = (
                    [0; 24].map(|_| word().into()),
                    Vec::from_iter((0..400).map(|at| word() * (1 - at % 2))),
                );
                let text = described(table, function.name, &words, 0, &memory);
                assert!(text.starts_with('(') && text.len() < 8192, "{text}");
            }
        }
    }
}
