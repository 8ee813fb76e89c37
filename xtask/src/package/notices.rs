//! The licences of the libraries that are linked in, most of which ask to be passed on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Context;
use serde_json::Value;

const SHIPPED: [&str; 5] = [
    "hetscope",
    "hetscope-agent",
    "hetscope-aqlprofile-capi",
    "hetscope-dbgapi-capi",
    "hetscope-sim-shim",
];

fn licences(folder: &Path) -> Vec<String> {
    let is_licence = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_uppercase();
        ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(is_licence).filter_map(|it| fs::read_to_string(it.path()).ok()).collect()
}

pub fn text() -> anyhow::Result<String> {
    let mut tree =
        crate::cargo(&["tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none"]);
    let tree = crate::output(tree.args(SHIPPED.map(|it| format!("--package={it}"))))?;
    let linked =
        BTreeSet::from_iter(tree.lines().map(|it| Vec::from_iter(it.split(' ').take(2)).join(" ")));
    let mut metadata = crate::cargo(&[
        "metadata",
        "--locked",
        "--format-version=1",
        "--filter-platform=x86_64-unknown-linux-gnu",
    ]);
    let metadata: Value = serde_json::from_str(&crate::output(&mut metadata)?)?;

    let (mut list, mut texts) = (String::new(), BTreeMap::<String, Vec<String>>::new());
    for package in metadata["packages"].as_array().context("Cargo has listed no packages")? {
        let [name, version, terms, manifest] = ["name", "version", "license", "manifest_path"]
            .map(|it| package[it].as_str().unwrap_or_default());
        if linked.contains(&format!("{name} v{version}")) && !package["source"].is_null() {
            list += &format!("{name} {version}: {terms}\n");
            let folder = Path::new(manifest).with_file_name("");
            licences(&folder)
                .into_iter()
                .for_each(|text| texts.entry(text).or_default().push(name.into()));
        }
    }
    let texts =
        texts.iter().map(|(text, names)| format!("\n==== {} ====\n\n{text}", names.join(", ")));
    Ok(format!(
        "hetscope includes Rust's standard library (MIT OR Apache-2.0), Preact and its signals (MIT, Copyright Jason Miller and\n\
         the Preact Team), tables from the Khronos Group's registries (Apache-2.0), and these, whose licences follow.\n\n{list}{}",
        String::from_iter(texts)
    ))
}
