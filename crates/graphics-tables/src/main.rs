//! Writes the tables of `hetscope-graphics`, given a folder with Khronos's registries and one with vkd3d's headers.

mod direct3d;
mod khronos;
mod model;

use std::fs;
use std::path::Path;

use anyhow::{Context, bail};

fn read(folder: &str, name: &str) -> anyhow::Result<String> {
    let path = Path::new(folder).join(name);
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}

fn main() -> anyhow::Result<()> {
    let [registries, headers] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        bail!("give the folder of vk.xml, gl.xml, glx.xml and egl.xml, and that of vkd3d_d3d12.h");
    };
    let all = |folder, names: &[&str]| {
        names.iter().map(|it| read(folder, it)).collect::<anyhow::Result<Vec<_>>>()
    };
    let tables = [
        ("vulkan", khronos::vulkan(&read(registries, "vk.xml")?)?),
        ("opengl", khronos::opengl(&all(registries, &["gl.xml", "glx.xml", "egl.xml"])?)?),
        (
            "d3d12",
            direct3d::read(
                &all(
                    headers,
                    &[
                        "vkd3d_dxgibase.h",
                        "vkd3d_dxgiformat.h",
                        "vkd3d_d3dcommon.h",
                        "vkd3d_d3d12.h",
                    ],
                )?
                .concat(),
            ),
        ),
    ];
    for (name, model) in tables {
        fs::write(
            format!("{}/../graphics/tables/{name}.txt", env!("CARGO_MANIFEST_DIR")),
            model.table(),
        )?;
    }
    Ok(())
}
