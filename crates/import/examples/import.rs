//! Imports a trace and says how long that took, for the benchmark: `import TRACE CACHE`.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use hetscope_import::Cache;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [trace, cache] = &paths[..] else { return Err("give a trace and a cache folder".into()) };
    let start = Instant::now();
    hetscope_import::open(trace, &Cache::at(cache), &())?;
    println!("seconds {}", start.elapsed().as_secs_f64());
    Ok(())
}
