//! Compiles GLSL and HLSL to SPIR-V with glslang, and SPIR-V to instructions with Mesa's RADV.
//!
//! A driver compiles whole pipelines, and drops what no other stage uses. So a shader gets neighbours
//! that give it every input and keep every output.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use hetscope_isa::{Decoder, File, Resources, Target};
use serde::{Deserialize, Serialize};

use super::radv::{Compiled, Job};
use super::{Options, SHADER_COMMAND};
use crate::{KernelError, Program};

pub const SPIRV: &[u8] = &0x0723_0203_u32.to_le_bytes();
const USUAL_TARGETS: [&str; 1] = ["gfx1100"];
/// Mesa's names for targets, in its older and newer releases. Others go by their own.
const FAMILIES: &str = "gfx900=vega10 gfx902=raven gfx904=vega12 gfx906=vega20 gfx908=arcturus gfx908=mi100 gfx909=raven2 \
    gfx90a=aldebaran gfx90a=mi200 gfx90c=renoir gfx942=gfx940 gfx1010=navi10 gfx1011=navi12 gfx1012=navi14 gfx1030=navi21 \
    gfx1031=navi22 gfx1032=navi23 gfx1033=vangogh gfx1034=navi24 gfx1035=rembrandt gfx1100=navi31 gfx1101=navi32 \
    gfx1102=navi33 gfx1103=phoenix gfx1151=strix_halo";

/// In the pipeline's order.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Stage {
    Vertex,
    Control,
    Evaluation,
    Geometry,
    Fragment,
    Compute,
}

use Stage::*;

/// glslang's name comes first.
const NAMES: [(Stage, &str); 6] = [
    (Vertex, "vert vertex vs"),
    (Control, "tesc hull hs"),
    (Evaluation, "tese domain ds"),
    (Geometry, "geom geometry gs"),
    (Fragment, "frag fragment pixel fs ps"),
    (Compute, "comp compute cs"),
];

impl Stage {
    pub fn named(name: &str) -> Option<Stage> {
        NAMES
            .iter()
            .find(|(_, names)| names.split(' ').any(|it| it.eq_ignore_ascii_case(name)))
            .map(|it| it.0)
    }

    fn name(self) -> &'static str {
        &NAMES[self as usize].1[..4]
    }

    /// In these texts, a line with `N` stands for one for each location.
    fn neighbour(self) -> String {
        const LOCATIONS: usize = 32;
        const START: &str = "#version 460\n#extension GL_EXT_buffer_reference : require\n\
            layout(buffer_reference) buffer Memory { vec4 at[]; };\n\
            layout(push_constant) uniform Constants { Memory memory; };\n";

        let text = match self {
            Vertex => {
                "layout(location = N) out vec4 outN;\n\
                void main() { gl_Position = memory.at[gl_VertexIndex];\noutN = memory.at[gl_VertexIndex + N];\n}"
            }
            Control => {
                "layout(vertices = 3) out;\nlayout(location = N) in vec4 inN[]; layout(location = N) out vec4 outN[];\n\
                void main() { gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;\n\
                for (int i = 0; i < 4; i++) gl_TessLevelOuter[i] = gl_TessLevelInner[i / 2] = memory.at[0][i];\n\
                outN[gl_InvocationID] = inN[gl_InvocationID];\n}"
            }
            Evaluation => {
                "layout(triangles) in;\nlayout(location = N) in vec4 inN[];\n\
                void main() { int at = int(gl_TessCoord.x); gl_Position = gl_in[at].gl_Position;\nmemory.at[N] = inN[at];\n}"
            }
            _ => "layout(location = N) in vec4 inN;\nvoid main() {\nmemory.at[N] = inN;\n}",
        };
        let lines = text.lines().flat_map(|line| {
            (0..if line.contains('N') { LOCATIONS } else { 1 })
                .map(move |location| line.replace('N', &location.to_string()) + "\n")
        });
        [START.into()].into_iter().chain(lines).collect()
    }

    fn neighbours(self) -> &'static [Stage] {
        match self {
            Vertex => &[Fragment],
            Control => &[Vertex, Evaluation, Fragment],
            Evaluation => &[Vertex, Control, Fragment],
            Geometry => &[Vertex, Fragment],
            Fragment => &[Vertex],
            Compute => &[],
        }
    }
}

/// SPIR-V, and glslang's warnings.
fn glslang(
    path: &Path,
    stage: Stage,
    flags: &[OsString],
    options: &Options,
    folder: &Path,
) -> Result<(Vec<u8>, String), KernelError> {
    let (program, module) = (
        options.compiler.as_deref().unwrap_or("glslangValidator".as_ref()),
        folder.join("module.spv"),
    );
    let mut command = Command::new(program);
    command
        .args(["-V", "--quiet", "--target-env", "vulkan1.2", "-S", stage.name(), "-o"])
        .arg(&module);
    let output = command.args(flags).arg(Path::new(".").join(path)).stdin(Stdio::null()).output();
    let (program, remedy) =
        (program.display().to_string(), "install glslang-tools, or name it with --compiler");
    let output =
        output.map_err(|cause| KernelError::Missing { program: program.clone(), cause, remedy })?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.success() {
        true => Ok((fs::read(module)?, said)),
        false => Err(KernelError::Compile {
            program,
            path: path.into(),
            detail: String::new(),
            output: said,
        }),
    }
}

fn translate(
    path: &Path,
    options: &Options,
    folder: &Path,
) -> Result<(Vec<u8>, String), KernelError> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let stage = options.stage.or_else(|| name.rsplit(['.', '_', '-']).find_map(Stage::named));
    let stage = stage.ok_or_else(|| KernelError::NoStage(path.into()))?;
    let mut flags = vec!["--auto-map-bindings", "--auto-map-locations"];
    match name.ends_with(".hlsl") || name.ends_with(".fx") {
        // Direct3D counts each kind of register from 0, and Vulkan counts all together.
        true => flags.extend([
            "-D",
            "-e",
            options.entry.as_deref().unwrap_or("main"),
            "--hlsl-iomap",
            "--stb",
            "200",
            "--ssb",
            "400",
            "--suavb",
            "600",
        ]),
        // It also allows OpenGL's loose uniforms and names.
        false => flags.push("-R"),
    }
    let flags = Vec::from_iter(
        flags.into_iter().map(OsString::from).chain(options.compiler_flags.iter().cloned()),
    );
    let text = crate::source_lines(&path.to_string_lossy());
    let newer = super::old_glsl::modernised(&text, stage).filter(|_| !flags.contains(&"-D".into()));
    // glslang knows neither byte order marks nor UTF-16, which Windows's editors write.
    if newer.is_none() && fs::read(path).is_ok_and(|bytes| bytes.first().is_none_or(u8::is_ascii)) {
        return glslang(path, stage, &flags, options, folder);
    }
    let text = newer.unwrap_or(text);
    let copy = folder.join(path.file_name().unwrap_or_default());
    fs::write(&copy, text.join("\n") + "\n")?;
    let mut include = OsString::from("-I");
    include.push(Path::new(".").join(path).parent().unwrap_or(path));
    glslang(&copy, stage, &[&flags[..], &[include]].concat(), options, folder)
}

/// The driver runs in a child, since it ends the process on a target or a module that it cannot take.
fn ask_driver(job: &Path, target: &Target, options: &Options) -> Result<Compiled, String> {
    let aliases = FAMILIES
        .split_whitespace()
        .filter_map(|pair| pair.strip_prefix(target.name)?.strip_prefix('='));
    for family in aliases.chain([target.name]) {
        let mut command = Command::new(&options.helper);
        command
            .arg(SHADER_COMMAND)
            .env("RADV_FORCE_FAMILY", family)
            .env("MESA_SHADER_CACHE_DISABLE", "true");
        // These may have chosen another driver for the user's own programs.
        for name in ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"] {
            if !std::env::var(name).is_ok_and(|it| it.contains("radeon")) {
                command.env_remove(name);
            }
        }
        let output = fs::File::open(job)
            .and_then(|job| command.stdin(job).output())
            .map_err(|cause| cause.to_string())?;
        let said = String::from_utf8_lossy(&output.stderr);
        match serde_json::from_slice(&output.stdout) {
            Ok(answer) => return answer,
            Err(_) if said.to_lowercase().contains("unknown family") => {}
            Err(_) => {
                return Err(format!(
                    "Mesa failed on it for {} ({}); check it with spirv-val",
                    target.name,
                    said.lines()
                        .find(|it| !it.contains("conformant"))
                        .unwrap_or("it crashed")
                        .trim()
                ));
            }
        }
    }
    Err(format!(
        "this Mesa does not know {}; choose another --target, or install a newer Mesa",
        target.name
    ))
}

/// The words that follow each line of the driver's listing.
fn machine_code(listing: &str) -> Vec<u8> {
    let (mut code, mut last) = (Vec::new(), Vec::new());
    for line in listing.lines().take_while(|line| !line.contains("constant data")) {
        let repeats = line
            .trim()
            .strip_prefix("(then repeated ")
            .and_then(|rest| rest.split(' ').next()?.parse().ok());
        if repeats.is_none() {
            let words = line.rsplit_once(';').unwrap_or_default().1.split_whitespace();
            last = words
                .map_while(|word| u32::from_str_radix(word, 16).ok())
                .flat_map(u32::to_le_bytes)
                .collect();
        }
        code.extend(last.repeat(repeats.unwrap_or(1)));
    }
    code
}

fn resources(compiled: &Compiled, code: &[u8], target: &Target, stage: Stage) -> Resources {
    let figure = |name: &str| compiled.statistics.get(name).map_or(0, |&value| value as u32);
    let (mut resources, wave_size) = (Resources::default(), compiled.wave_size.max(1));
    (resources.vgprs, resources.lds_bytes, resources.wave_size) =
        (figure("VGPRs"), figure("LDS size"), wave_size);
    (resources.vgpr_spills, resources.sgpr_spills) =
        (figure("Spilled VGPRs"), figure("Spilled SGPRs"));
    resources.scratch_bytes = figure("Scratch size") / wave_size;
    // The driver states what it hands out, which on RDNA is always all.
    let decoder = Decoder::new(target, wave_size);
    let operands = decoder
        .decode_all(code)
        .filter_map(|(_, it)| it)
        .flat_map(|it| Vec::from_iter(it.operands()));
    let scalars = operands.filter_map(|it| it.registers()).filter(|it| it.file == File::Scalar);
    let used = scalars.map(|it| u32::from(it.first) + u32::from(it.count)).max().unwrap_or(0);
    let is_rdna = target.usual_wave_size() == 32;
    (resources.sgprs, resources.spans_two_units) =
        (if is_rdna { used } else { figure("SGPRs") }, is_rdna);
    // The driver does not say how it groups vertices, which may be up to 256.
    (resources.required_group, resources.max_group_size) =
        (compiled.group, if stage < Fragment { 256 } else { wave_size });
    resources
}

/// `module` is the file's content, if that is SPIR-V.
pub fn compile(
    path: &Path,
    module: Option<&[u8]>,
    options: &Options,
    program: &mut Program,
) -> Result<(), KernelError> {
    let (folder, failure) =
        (tempfile::tempdir()?, |problem| KernelError::Shader { path: path.into(), problem });
    let (module, said) = module.map_or_else(
        || translate(path, options, folder.path()),
        |it| Ok((it.into(), String::new())),
    )?;
    program.diagnostics = said;
    let entries = Vec::from_iter(
        super::radv::entries(&module)
            .filter(|(name, _)| options.entry.as_ref().is_none_or(|it| it == name)),
    );
    if entries.is_empty() {
        return Err(failure("it has no such entry point; it must be a vertex, tessellation, geometry, fragment or compute shader".into()));
    }
    for (entry, stage) in entries {
        let mut job =
            Job { entry: entry.clone(), stage, module: module.clone(), neighbours: Vec::new() };
        for &neighbour in stage.neighbours() {
            let source = folder.path().join("neighbour.glsl");
            fs::write(&source, neighbour.neighbour())?;
            job.neighbours
                .push((neighbour, glslang(&source, neighbour, &[], options, folder.path())?.0));
        }
        if (Control..=Geometry).contains(&stage) {
            program.warn("the GPU runs this stage together with another, so the figures include a minimal one of those".into());
        }
        let file = folder.path().join("job.json");
        fs::write(&file, serde_json::to_vec(&job).map_err(std::io::Error::from)?)?;
        for name in options.targets_or(&USUAL_TARGETS) {
            let target = Target::named(name)
                .ok_or_else(|| failure(format!("the target {name} is unknown")))?;
            let compiled = ask_driver(&file, target, options).map_err(failure)?;
            let code = machine_code(&compiled.listing);
            let resources = resources(&compiled, &code, target, stage);
            program.add_shader(format!("{entry} ({})", stage.name()), code, resources, target);
        }
    }
    Ok(())
}
