//! Python's functions as PyTorch names them: `FILE(LINE): FUNCTION`.

/// PyTorch cuts the folders of `sys.path` off, so only a path's first part tells whose it is.
/// These are the frameworks, and the parts of the standard library that are often on a stack.
const NOT_USERS: &str = "torch torchvision torchaudio torchrec torchmetrics functorch triton numpy \
    scipy pandas PIL tqdm transformers accelerate diffusers deepspeed lightning pytorch_lightning \
    lightning_fabric apex flash_attn transformer_engine hydra click absl ray IPython ipykernel \
    tornado traitlets pytest _pytest pluggy typing_extensions abc argparse ast asyncio bdb codecs \
    collections concurrent contextlib copy copyreg cProfile ctypes dataclasses encodings enum \
    fnmatch functools genericpath gzip heapq importlib inspect json linecache logging \
    multiprocessing os pathlib pdb pickle posixpath queue random re runpy selectors shutil signal \
    socket subprocess tempfile threading timeit traceback typing unittest uuid warnings weakref \
    _weakrefset _collections_abc zipfile _distutils_hack setuptools sympy networkx";

pub fn parse(name: &str) -> Option<(&str, u32, &str)> {
    let (place, function) = name.rsplit_once("): ")?;
    let (file, line) = place.rsplit_once('(')?;
    Some((file, line.parse().ok()?, function))
}

pub fn is_users(name: &str) -> bool {
    let Some((file, ..)) = parse(name) else { return false };
    let first = file.split('/').next().unwrap_or(file).trim_end_matches(".py");
    let installed = ["site-packages/", "dist-packages/", "/lib/python", "torchinductor_"];
    (!file.starts_with('<') || file.starts_with("<ipython-input"))
        && !installed.iter().any(|part| file.contains(part))
        && !NOT_USERS.split(' ').any(|known| known == first)
}
