//! Each input is written to the file `$INPUT`, and the parser `$PARSER` then reads `$WHOLE`, which is
//! that file or a folder around it. `run.sh` sets these. An error is a right answer; a panic is not.

mod traces;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

type Parser = fn(&Path, &[u8]);

const PARSERS: [(&str, Parser); 11] = [
    ("trace", |path, _| traces::read(path)),
    ("import", |path, _| traces::import(path)),
    ("code", |path, _| {
        _ = hetscope_kernel::Program::open(path, &Default::default()).map(|it| it.report(true))
    }),
    ("sqtt", |path, _| {
        _ = hetscope_sqtt::decode(
            path,
            &hetscope_sqtt::Options { with_waves: true, ..Default::default() },
        )
    }),
    ("counters", |path, _| {
        _ = hetscope_counters::report::read(&[path.into()], &Default::default())
    }),
    ("definitions", |path, _| _ = hetscope_counters::Definitions::default().read(path)),
    ("launch", |path, _| _ = hetscope_launch::LaunchFile::read(path)),
    ("template", |path, _| _ = hetscope_record::template::read(path)),
    ("sensors", |path, _| _ = hetscope_power::Sensors::find(path).read(Duration::from_secs(1))),
    ("expression", |_, bytes| {
        _ = hetscope_debugger::is_expression(&String::from_utf8_lossy(bytes))
    }),
    ("name", |_, bytes| {
        _ = hetscope_names::bare_name(&hetscope_names::shown_name(&String::from_utf8_lossy(bytes)))
    }),
];

static CHOSEN: LazyLock<(Parser, PathBuf, PathBuf)> = LazyLock::new(|| {
    let [name, input, whole] =
        ["PARSER", "INPUT", "WHOLE"].map(|it| env::var(it).expect("run.sh sets it"));
    let parser = PARSERS
        .iter()
        .find(|it| it.0 == name)
        .unwrap_or_else(|| panic!("the parsers are {:?}", PARSERS.map(|it| it.0)));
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
