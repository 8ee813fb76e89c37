//! Reads EZTrace's template files: prototypes of functions, each with what to record at its calls.

mod prototype;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use hetscope_trace::focus::{Action, Template, Value};

const MAX_BYTES: u64 = 4 << 20;
/// Lines that say how to build a plug-in, each by its first word.
const HEADERS: [&str; 7] = ["BEGIN_MODULE", "END_MODULE", "NAME", "DESC", "ID", "TYPE", "LANGUAGE"];

#[derive(Debug, thiserror::Error)]
pub enum TemplateError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{path} is no template: it has over 4 MiB")]
    TooLarge { path: PathBuf },
    #[error("{path} names no function; give each as a C prototype, such as `int solve(int n)`")]
    Empty { path: PathBuf },
    #[error("{path}, line {line}: {problem}")]
    Syntax { path: PathBuf, line: usize, problem: Problem },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("expected a C prototype, such as `int solve(int n)`")]
    NoPrototype,
    #[error("nothing ends this block; add {0}")]
    Unended(&'static str),
    #[error("BEGIN must follow a prototype")]
    NoFunction,
    #[error(
        "unknown action; use CALL_FUNC, RECORD_STATE(\"name\"), PUSH_STATE(\"name\"), POP_STATE, \
         EVENT(\"name\"), or SET_VAR, ADD_VAR or SUB_VAR(\"name\", value)"
    )]
    NoAction,
}

#[derive(Debug, Default, PartialEq)]
pub struct Parsed {
    pub functions: Vec<Template>,
    /// What is left out, each with its line.
    pub omissions: Vec<(usize, String)>,
}

pub fn read(path: &Path) -> Result<Parsed, TemplateError> {
    let (path, mut bytes) = (PathBuf::from(path), Vec::new());
    let decoded =
        |file| DecodeReaderBytesBuilder::new().strip_bom(true).build(file).take(MAX_BYTES + 1);
    if let Err(cause) =
        std::fs::File::open(&path).and_then(|file| decoded(file).read_to_end(&mut bytes))
    {
        return Err(TemplateError::Read { path, cause });
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(TemplateError::TooLarge { path });
    }
    match parse(&String::from_utf8_lossy(&bytes)) {
        Ok(parsed) if parsed.functions.is_empty() => Err(TemplateError::Empty { path }),
        Ok(parsed) => Ok(parsed),
        Err((line, problem)) => Err(TemplateError::Syntax { path, line, problem }),
    }
}

/// The line up to a comment that is not within quotes.
fn without_comment(line: &str) -> &str {
    let mut is_quoted = false;
    let starts_comment = |&(at, letter): &(usize, char)| {
        is_quoted ^= letter == '"';
        !is_quoted && (letter == '#' || line[at..].starts_with("//"))
    };
    line.char_indices().find(starts_comment).map_or(line, |(at, _)| &line[..at]).trim()
}

/// Its first word in capitals, and the rest.
fn keyword(line: &str) -> (String, &str) {
    let end = line
        .find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .unwrap_or(line.len());
    (line[..end].to_ascii_uppercase(), line[end..].trim())
}

fn parse(text: &str) -> Result<Parsed, (usize, Problem)> {
    let text = text.replace("\r\n", "\n");
    let lines = (1..)
        .zip(text.split(['\n', '\r']).map(without_comment))
        .filter(|(_, line)| !line.is_empty());
    let title = lines.clone().position(|(_, line)| keyword(line).0 == "BEGIN_MODULE").unwrap_or(0);
    let (mut lines, mut parsed, mut is_fortran) = (lines.skip(title), Parsed::default(), false);
    while let Some((number, line)) = lines.next() {
        let mut block = |end: &'static str| {
            let length = lines.clone().position(|(_, line)| keyword(line).0 == end);
            let length = length.ok_or((number, Problem::Unended(end)))?;
            let body = Vec::from_iter(lines.by_ref().take(length));
            lines.next();
            Ok(body)
        };
        let (word, rest) = keyword(line);
        match word.as_str() {
            "BEGIN_INCLUDE" => drop(block("END_INCLUDE")?),
            "BEGIN_CFLAGS" => drop(block("END_CFLAGS")?),
            "BEGIN_LDFLAGS" => drop(block("END_LDFLAGS")?),
            "DEFINE_SAMPLING_FUNCTION" => {
                block("END_DEFINE")?;
                let text = "the sampling function is left out, since no code is compiled; `--events` and `--power` sample counters";
                parsed.omissions.push((number, text.into()));
            }
            "BEGIN" => {
                let (body, Parsed { functions, omissions }) = (block("END")?, &mut parsed);
                add_actions(
                    functions.last_mut().ok_or((number, Problem::NoFunction))?,
                    &body,
                    omissions,
                )?;
            }
            // A prototype's result may have a type of such a name.
            _ if HEADERS.contains(&word.as_str()) && (word == "DESC" || !rest.contains('(')) => {
                is_fortran = if word == "LANGUAGE" {
                    rest.eq_ignore_ascii_case("fortran")
                } else {
                    is_fortran
                };
            }
            _ => {
                let balance = |line: &str| {
                    line.matches('(').count() as isize - line.matches(')').count() as isize
                };
                let (mut whole, mut depth, mut is_opened) =
                    (line.to_owned(), balance(line), line.contains('('));
                while depth > 0 || !is_opened {
                    let (_, next) = lines.next().ok_or((number, Problem::NoPrototype))?;
                    (depth, is_opened) = (depth + balance(next), is_opened || next.contains('('));
                    whole.extend([" ", next]);
                }
                let (mut function, doubt) =
                    prototype::parse(&whole).ok_or((number, Problem::NoPrototype))?;
                if is_fortran && !function.name.ends_with('_') && !function.name.contains("_MOD_") {
                    function.name = function.name.to_ascii_lowercase() + "_";
                }
                parsed.omissions.extend(doubt.map(|text| (number, text)));
                parsed.functions.push(function);
            }
        }
    }
    Ok(parsed)
}

/// With no `CALL_FUNC`, the function is called last.
fn add_actions(
    function: &mut Template,
    body: &[(usize, &str)],
    omissions: &mut Vec<(usize, String)>,
) -> Result<(), (usize, Problem)> {
    let mut is_called = false;
    for &(number, line) in body {
        let (word, rest) = keyword(line);
        let quoted = rest.split_once('"').and_then(|(_, rest)| rest.split_once('"'));
        let action = match (word.as_str(), quoted) {
            ("CALL_FUNC", _) => {
                is_called = true;
                continue;
            }
            ("RECORD_STATE", Some((name, _))) => {
                function.before.push(Action::Begin(name.into()));
                is_called = true;
                Action::End
            }
            ("PUSH_STATE", Some((name, _))) => Action::Begin(name.into()),
            ("POP_STATE", _) => Action::End,
            ("EVENT", Some((name, _))) => Action::Mark(name.into()),
            ("SET_VAR" | "ADD_VAR" | "SUB_VAR", Some((name, rest))) => {
                let text = rest.trim_matches([',', ')', ';', ' ', '\t']);
                let parameter =
                    function.parameters.iter().position(|it| it.name == text).map(Value::Parameter);
                let number_in = text.trim_end_matches(['f', 'F', 'l', 'L', 'u', 'U']).parse().ok();
                let Some(value) =
                    parameter.or(number_in.filter(|it: &f64| it.is_finite()).map(Value::Number))
                else {
                    let text = format!(
                        "{word} is left out, since `{text}` is neither a number nor a recorded parameter"
                    );
                    omissions.push((number, text));
                    continue;
                };
                let action = match word.as_str() {
                    "SET_VAR" => Action::Set(name.into(), value),
                    "ADD_VAR" => Action::Add(name.into(), value),
                    _ => Action::Subtract(name.into(), value),
                };
                // Arguments are gone after the call.
                if parameter.is_some() {
                    function.before.push(action);
                    continue;
                }
                action
            }
            _ => return Err((number, Problem::NoAction)),
        };
        if is_called { &mut function.after } else { &mut function.before }.push(action);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "BEGIN_MODULE\nNAME heat\nDESC \"a (small) solver\"\nID 99\n\
        BEGIN_INCLUDE\n#include <heat.h>\nEND_INCLUDE\n\
        int relax(double *grid,\n  int n)\nBEGIN\n ADD_VAR(\"cells #\", n)\n RECORD_STATE(\"busy\")\n EVENT(\"done\")\nEND\n\
        void finish()\nEND_MODULE\n";

    #[test]
    fn actions_are_sorted_around_the_call() {
        let Parsed { functions, omissions } = parse(CLEAN).unwrap();
        assert_eq!((functions.len(), &*functions[1].name, omissions), (2, "finish", vec![]));
        let count = Action::Add("cells #".into(), Value::Parameter(1));
        assert_eq!(functions[0].before, [count, Action::Begin("busy".into())]);
        assert_eq!(functions[0].after, [Action::End, Action::Mark("done".into())]);
    }

    #[test]
    fn a_file_reads_the_same_however_it_is_typed() {
        for variant in [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', "\r"),
            CLEAN.replace('\n', " \t# why\n\n  "),
            format!("Our solver, traced\n\n{CLEAN}"),
            CLEAN.replace("BEGIN", "begin").replace("END", "End").replace("EVENT", "event"),
            CLEAN.replace("n)\n", "n);\n"),
        ] {
            assert_eq!(parse(&variant), parse(CLEAN), "{variant}");
        }
    }

    #[test]
    fn mistakes_have_their_lines() {
        assert_eq!(parse("int f()\nBEGIN\nJUMP\nEND"), Err((3, Problem::NoAction)));
        assert_eq!(parse("\nint f()\nBEGIN\n"), Err((3, Problem::Unended("END"))));
        assert_eq!(parse("BEGIN\nEND"), Err((1, Problem::NoFunction)));
        assert_eq!(parse("int f()\nint g(int"), Err((2, Problem::NoPrototype)));
    }

    #[test]
    fn shuffled_pieces_give_an_answer_within_their_lines() {
        let pieces = Vec::from_iter(
            CLEAN.split_inclusive(['\n', '(', '"', ',', ' ']).chain(["é", ")", "[", "*"]),
        );
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text = String::from_iter(
                (0..dice.usize(..30)).map(|_| pieces[dice.usize(..pieces.len())]),
            );
            match parse(&text) {
                Ok(parsed) => assert!(
                    parsed
                        .functions
                        .iter()
                        .all(|it| !it.name.is_empty() && it.parameters.len() <= 8)
                ),
                Err((line, _)) => assert!((1..=text.lines().count()).contains(&line), "{text}"),
            }
        }
    }
}
