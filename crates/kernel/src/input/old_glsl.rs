//! Brings a shader from before GLSL 1.40 or ES 3.10, which cannot become SPIR-V, up to a version that can.

use super::shader::Stage;

const PREAMBLE: &str = "#version 450
#define attribute in
#define texture1D texture
#define texture2D texture
#define texture3D texture
#define textureCube texture
#define texture2DLod textureLod
#define texture2DProj textureProj
#define textureCubeLod textureLod";
/// Each old output, and the declaration of the one that stands for it.
const OUTPUTS: [(&str, &str, &str); 2] =
    [("gl_FragColor", "hs_FragColor", ""), ("gl_FragData", "hs_FragData", "[4]")];

/// None, if it is new enough. Its lines keep their numbers.
pub fn modernised(lines: &[String], stage: Stage) -> Option<Vec<String>> {
    let version = |line: &str| {
        line.trim()
            .strip_prefix('#')?
            .trim()
            .strip_prefix("version")?
            .split_whitespace()
            .next()?
            .parse::<u32>()
            .ok()
    };
    let is_old = matches!(lines.iter().find_map(|it| version(it)), None | Some(..140 | 300));
    let outputs = OUTPUTS.iter().filter(|(old, ..)| lines.iter().any(|it| it.contains(old)));
    let varying =
        format!("#define varying {}", if stage == Stage::Fragment { "in" } else { "out" });
    let head = [PREAMBLE.into(), varying]
        .into_iter()
        .chain(outputs.map(|(_, new, count)| format!("out vec4 {new}{count};")));
    let renamed = |line: &String| match version(line) {
        Some(_) => String::new(),
        None => OUTPUTS.iter().fold(line.clone(), |line, (old, new, _)| line.replace(old, new)),
    };
    (is_old && !lines.is_empty())
        .then(|| head.chain(["#line 1".into()]).chain(lines.iter().map(renamed)).collect())
}
