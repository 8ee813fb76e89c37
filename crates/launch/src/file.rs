//! Reads a launch file. All that it finds keeps its line, for later messages.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use toml::de::DeTable;

use crate::LaunchError;
use crate::error::Mistake;
use crate::keys::{Item, Keys, Lines};
use crate::number::Type;

const MAX_FILE_BYTES: u64 = 16 << 20;
pub const MAX_BUFFER_BYTES: u64 = 64 << 30;
const MAX_ARGUMENTS: usize = 512;
/// What the hardware can give a work-item.
pub const MAX_PRIVATE_BYTES: u64 = 128 << 10;

#[derive(Debug, PartialEq)]
pub enum Fill {
    /// These bytes, again and again.
    Pattern(Vec<u8>),
    Iota,
    Uninitialised,
    File(PathBuf),
}

#[derive(Debug, PartialEq)]
pub enum Content {
    Value(Vec<u8>),
    /// Without a count, it is as large as its file.
    Buffer {
        count: Option<u64>,
        fill: Fill,
    },
    Local {
        count: u64,
    },
}

#[derive(Debug, PartialEq)]
pub struct Argument {
    pub name: String,
    pub kind: Type,
    pub content: Content,
    /// The lines of its name, of its type, and of the key that gives its content.
    pub lines: [usize; 3],
}

#[derive(Debug, PartialEq)]
pub struct LaunchFile {
    pub(crate) path: PathBuf,
    /// Each with its line.
    pub(crate) kernel: (String, usize),
    pub(crate) grid: (Vec<u32>, usize),
    pub(crate) group: (Vec<u32>, usize),
    pub(crate) lds: (u32, usize),
    pub(crate) stack: Option<u32>,
    pub(crate) arguments: Vec<Argument>,
}

fn content(keys: &Keys, kind: Type) -> Result<(Content, usize), Mistake> {
    let mut given = Vec::from_iter(
        ["value", "values", "local", "fill", "file"].into_iter().filter_map(|key| keys.get(key)),
    );
    given.sort_by_key(|it| it.line());
    let most = MAX_BUFFER_BYTES / kind.bytes as u64;
    let count = keys.get("count").map(|it| it.whole(1, most)).transpose()?;
    let needed = || keys.need("count", "1024").map(|_| count);
    let item = match given[..] {
        [] => keys.get("count").ok_or_else(|| {
            Mistake(
                keys.line,
                "this argument has no content; give `value`, `count`, `values`, `file` or `local`"
                    .into(),
            )
        })?,
        [item] => item,
        [first, second, ..] => {
            return Err(second.mistake(format!(
                "`{}` and `{}` cannot go together; leave one out",
                first.key, second.key
            )));
        }
    };
    let content = match item.key {
        "value" | "local" if count.is_some() => return Err(item.mistake(format!(
            "`{}` cannot go with `count`, which is for a buffer; `fill` gives a buffer's values",
            item.key
        ))),
        "value" => Content::Value(item.bytes(kind)?),
        "local" => Content::Local { count: item.whole(1, 65536 / kind.bytes as u64)? },
        "values" => {
            let bytes = item.bytes(kind)?;
            match (bytes.len() / kind.bytes) as u64 {
                length if count.is_some_and(|it| it != length) => {
                    return Err(item.mistake(format!(
                        "there are {length} values, which `count` does not say; leave it out"
                    )));
                }
                length => Content::Buffer { count: Some(length), fill: Fill::Pattern(bytes) },
            }
        }
        "file" => Content::Buffer { count, fill: Fill::File(item.text()?.into()) },
        "fill" => {
            let fill = match item.text().map(str::to_lowercase).as_deref() {
                Ok("iota") => Fill::Iota,
                Ok("none") => Fill::Uninitialised,
                Ok(_) => {
                    return Err(item.mistake(
                        "`fill` must be a number, a list of numbers, \"iota\" or \"none\"",
                    ));
                }
                Err(_) => Fill::Pattern(item.bytes(kind)?),
            };
            Content::Buffer { count: needed()?, fill }
        }
        _ => Content::Buffer { count, fill: Fill::Pattern(vec![0]) },
    };
    Ok((content, item.line()))
}

fn argument(item: Item) -> Result<Argument, Mistake> {
    const KNOWN: [&str; 8] = ["name", "type", "value", "count", "fill", "file", "values", "local"];

    let table = item
        .value
        .get_ref()
        .as_table()
        .ok_or_else(|| item.mistake("each argument starts with a line `[[arg]]`"))?;
    let keys = Keys::of(table, item.line(), &KNOWN, item.lines)?;
    let (name, kind) = (keys.need("name", "\"input\"")?, keys.need("type", "\"float\"")?);
    // It becomes a file's name.
    let text = name.text()?;
    if text.is_empty()
        || text.len() > 200
        || !text.chars().all(|it| it.is_alphanumeric() || "_-".contains(it))
    {
        return Err(name.mistake("a name has up to 200 letters, digits, `_` and `-`"));
    }
    let unknown = |text| {
        kind.mistake(format!(
            "`{text}` is no scalar type; give one of {}, also for a pointer or a vector",
            Type::names()
        ))
    };
    let known = kind.text().and_then(|text| Type::named(text).ok_or_else(|| unknown(text)))?;
    let (content, line) = content(&keys, known)?;
    Ok(Argument {
        name: text.into(),
        kind: known,
        content,
        lines: [name.line(), kind.line(), line],
    })
}

impl LaunchFile {
    pub fn read(path: &Path) -> Result<LaunchFile, LaunchError> {
        let read = || {
            let mut bytes = Vec::new();
            DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(File::open(path)?.take(MAX_FILE_BYTES + 1))
                .read_to_end(&mut bytes)?;
            match bytes.len() as u64 {
                ..=MAX_FILE_BYTES => Ok(bytes),
                _ => Err(io::Error::other(
                    "it has over 16 MiB; put long lists of values in raw files, and name those with `file`",
                )),
            }
        };
        let bytes = read().map_err(|cause| LaunchError::Read { path: path.into(), cause })?;
        LaunchFile::parse(path, &String::from_utf8_lossy(&bytes)).map_err(
            |Mistake(line, problem)| LaunchError::Mistake { path: path.into(), line, problem },
        )
    }

    pub(crate) fn mistake(&self, Mistake(line, problem): Mistake) -> LaunchError {
        LaunchError::Mistake { path: self.path.clone(), line, problem }
    }

    fn parse(path: &Path, text: &str) -> Result<LaunchFile, Mistake> {
        let lines = Lines::of(text);
        let table = DeTable::parse(text).map_err(|error| {
            Mistake(
                lines.at(error.span().map_or(0, |it| it.start)),
                format!("this is not TOML: {}", error.message()),
            )
        })?;
        let keys = Keys::of(
            table.get_ref(),
            1,
            &["kernel", "grid", "group", "lds", "stack", "arg"],
            &lines,
        )?;
        let kernel = keys.need("kernel", "\"saxpy\"")?;
        let (grid, group) = (
            keys.need("grid", "[1024]")?.sizes(u32::MAX)?,
            keys.need("group", "[256]")?.sizes(1024)?,
        );
        if grid.0.len() != group.0.len() {
            return Err(Mistake(
                group.1,
                format!(
                    "`group` has {} sizes and `grid` has {}; give both as many",
                    group.0.len(),
                    grid.0.len()
                ),
            ));
        }
        let mut arguments = Vec::<Argument>::new();
        for item in keys.get("arg").map(Item::list).unwrap_or_default() {
            match argument(item)? {
                _ if arguments.len() == MAX_ARGUMENTS => {
                    return Err(
                        item.mistake(format!("a launch has {MAX_ARGUMENTS} arguments at most"))
                    );
                }
                new if arguments.iter().any(|it| it.name == new.name) => {
                    return Err(Mistake(
                        new.lines[0],
                        format!("two arguments are named `{}`; rename one", new.name),
                    ));
                }
                new => arguments.push(new),
            }
        }
        let lds = keys.get("lds").map_or(Ok((0, group.1)), |it| {
            it.whole(0, 65536).map(|bytes| (bytes as u32, it.line()))
        })?;
        let stack = keys
            .get("stack")
            .map(|it| it.whole(0, MAX_PRIVATE_BYTES))
            .transpose()?
            .map(|it| it as u32);
        Ok(LaunchFile {
            path: path.into(),
            kernel: (kernel.text()?.into(), kernel.line()),
            grid,
            group,
            lds,
            stack,
            arguments,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "kernel = \"k\"\ngrid = [64, 2]\ngroup = [8, 1]\n[[arg]]\nname = \"a\"\ntype = \"ulong\"\nvalue = 18446744073709551615\n\
        [[arg]]\nname = \"b\"\ntype = \"half\"\ncount = 1000\nfill = [1, -2.5]\n";

    fn parse(text: &str) -> Result<LaunchFile, Mistake> {
        LaunchFile::parse(Path::new(""), text)
    }

    #[test]
    fn other_spellings_give_the_same() {
        let clean = parse(CLEAN).unwrap();
        assert_eq!(clean.arguments[0].content, Content::Value(vec![255; 8]));
        assert_eq!(
            clean.arguments[1].content,
            Content::Buffer { count: Some(1000), fill: Fill::Pattern(vec![0, 0x3c, 0, 0xc1]) }
        );
        let changes = [
            ("\n", "\r\n"),
            ("grid", "Grid"),
            ("[[arg]]", "[[ARG]]"),
            ("ulong", "uint64_t"),
            ("half", " Half "),
            ("1000", "1e3"),
            ("\"", "'"),
            (" = ", "\t="),
        ];
        changes.iter().for_each(|(old, new)| {
            assert_eq!(parse(&CLEAN.replace(old, new)).as_ref(), Ok(&clean))
        });
    }

    #[test]
    fn any_damage_gives_a_launch_or_a_line() {
        let mut dice = fastrand::Rng::with_seed(1);
        let pieces = [
            "[",
            "]",
            "\"",
            "=",
            "\n",
            "-",
            "1e99",
            "nan",
            "count",
            "local",
            "{",
            "é",
            "0",
            "[[arg]]",
            &"[".repeat(5000),
        ];
        for _ in 0..3000 {
            let (mut text, at) = (CLEAN.to_owned(), dice.usize(..CLEAN.len()));
            text.replace_range(
                at..CLEAN.len().min(at + dice.usize(..8)),
                pieces[dice.usize(..pieces.len())],
            );
            if let Err(Mistake(line, problem)) = parse(&text) {
                assert!(
                    (1..=text.lines().count() + 1).contains(&line) && problem.len() > 10,
                    "{line} {problem}"
                );
            }
        }
    }
}
