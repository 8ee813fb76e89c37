//! Imports a trace and does nothing with it, for the benchmark: `import TRACE CACHE`.

use std::error::Error;
use std::path::PathBuf;

use hetscope_import::Cache;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [trace, cache] = &paths[..] else { return Err("give a trace and a cache folder".into()) };
    println!("{}", hetscope_import::open(trace, &Cache::at(cache), &())?.folder.display());
    Ok(())
}
