//! Each input is written to the file `$INPUT`, and the parser `$PARSER` then reads `$WHOLE`, which is
//! that file or a folder around it. `run.sh` sets these. An error is a right answer; a panic is not.

mod traces;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

/// Says whether the input was accepted.
type Parser = fn(&Path, &[u8]) -> bool;

const PARSERS: [(&str, Parser); 11] = [
    ("trace", |path, _| traces::read(path)),
    ("import", |path, _| traces::import(path)),
    ("code", |path, _| {
        hetscope_kernel::Program::open(path, &Default::default()).map(|it| it.report(true)).is_ok()
    }),
    ("sqtt", |path, _| {
        let options = hetscope_sqtt::Options { with_waves: true, ..Default::default() };
        hetscope_sqtt::decode(path, &options).is_ok()
    }),
    ("counters", |path, _| {
        hetscope_counters::report::read(&[path.into()], &Default::default()).is_ok()
    }),
    ("definitions", |path, _| hetscope_counters::Definitions::default().read(path).is_ok()),
    ("launch", |path, _| hetscope_launch::LaunchFile::read(path).is_ok()),
    ("template", |path, _| hetscope_record::template::read(path).is_ok()),
    ("sensors", |path, _| {
        !hetscope_power::Sensors::find(path).read(Duration::from_secs(1)).is_empty()
    }),
    ("expression", |_, bytes| hetscope_debugger::is_expression(&String::from_utf8_lossy(bytes))),
    ("name", |_, bytes| {
        let shown = hetscope_names::shown_name(&String::from_utf8_lossy(bytes));
        !hetscope_names::bare_name(&shown).is_empty()
    }),
];

static CHOSEN: LazyLock<(Parser, PathBuf, PathBuf)> = LazyLock::new(|| {
    let [name, input, whole] =
        ["PARSER", "INPUT", "WHOLE"].map(|it| env::var(it).expect("run.sh sets it"));
    let parser = PARSERS
        .iter()
        .find(|it| it.0 == name)
        .unwrap_or_else(|| panic!("the parsers are {:?}", PARSERS.map(|it| it.0)));
    // Otherwise every input may stop at the same early error, and the run would look clean.
    let sound = fs::read(&input).expect("run.sh copies it");
    assert!(parser.1(whole.as_ref(), &sound), "{name} refuses {whole}; start from a sound input");
    (parser.1, input.into(), whole.into())
});

pub fn feed(bytes: &[u8]) {
    let (parser, input, whole) = &*CHOSEN;
    let is_ours =
        input.extension().is_some_and(|end| ["pack", "monitor", "log"].iter().any(|it| end == *it));
    fs::write(input, if is_ours { traces::sealed(bytes) } else { bytes.into() })
        .expect("the folder is ours");
    parser(whole, bytes);
}
