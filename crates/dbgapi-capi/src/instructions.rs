//! Instructions as text, and by what they do.

use std::ffi::{CStr, c_char, c_void};

use hetscope_dbgapi::{Architecture, Effect, Error, Register, Result};

use crate::client::{self, Out, copy, copy_text, given, put};
use crate::handles;
use crate::library::Status;

type Symbolizer = unsafe extern "C" fn(*mut c_void, u64, &mut *mut c_char) -> Status;

struct Decoded {
    size: u64,
    text: String,
    effect: Effect,
}

/// # Safety
/// `memory` is null, or has `size` bytes.
unsafe fn decode(
    architecture: &Architecture,
    address: u64,
    size: u64,
    memory: *const u8,
) -> Result<Decoded> {
    given(
        (address.is_multiple_of(Architecture::ALIGNMENT) && size > 0 && !memory.is_null())
            .then_some(()),
    )?;
    // SAFETY: as the caller promises.
    let bytes = unsafe {
        std::slice::from_raw_parts(memory, architecture.largest_instruction().min(size as usize))
    };
    let it = architecture
        .decoder(architecture.target.usual_wave_size())
        .decode(bytes)
        .ok_or(Error::IllegalInstruction)?;
    Ok(Decoded {
        size: it.size() as u64,
        text: it.to_string(),
        effect: Effect::of(architecture.generation, &it, address),
    })
}

fn symbol(address: u64, client: *mut c_void, symbolizer: Option<Symbolizer>) -> Result<String> {
    let mut text = std::ptr::null_mut();
    // SAFETY: on success it gives null or a string, which is ours to free.
    unsafe {
        match symbolizer.map_or(Error::NoSymbol as Status, |it| it(client, address, &mut text)) {
            0 if text.is_null() => Err(Error::Failed),
            0 => {
                let symbol = CStr::from_ptr(text).to_string_lossy().into_owned();
                (client::callbacks()?.free)(text.cast());
                Some(symbol).filter(|it| !it.is_empty()).ok_or(Error::Failed)
            }
            status if status == Error::NoSymbol as Status => Ok(format!("{address:#x}")),
            _ => Err(Error::Callback),
        }
    }
}

/// The header's kind, and its information.
fn classify(architecture: &Architecture, effect: Effect) -> (u32, Vec<u64>) {
    let pair = |first: u8| {
        [first, first + 1].map(|it| handles::of_register(architecture, Register::Scalar(it)))
    };
    let (kind, pairs, first) = match effect {
        Effect::Unknown => (0, vec![], None),
        Effect::Sequential | Effect::ReadPc(_) | Effect::FreeVectors => (1, vec![], None),
        Effect::Branch(target) => (2, vec![], Some(target)),
        Effect::BranchIf(_, target) => (3, vec![], Some(target)),
        Effect::Jump(target) => (4, vec![target], None),
        Effect::JumpIf(target) => (5, vec![target], None),
        Effect::Call { target, link } => (6, vec![link], Some(target)),
        Effect::CallThrough { target, link } => (7, vec![target, link], None),
        Effect::End => (8, vec![], None),
        Effect::Trap(number) => (9, vec![], Some(number.into())),
        Effect::Halt => (10, vec![], None),
        Effect::Barrier => (11, vec![], None),
        Effect::Sleep => (12, vec![], None),
        Effect::Join => (13, vec![], None),
    };
    let registers = Vec::from_iter(pairs.into_iter().flat_map(pair));
    // The halves of `vcc` have no handles.
    if registers.contains(&0) {
        (0, Vec::new())
    } else {
        (kind, first.into_iter().chain(registers).collect())
    }
}

crate::exports! {
    fn amd_dbgapi_disassemble_instruction(
        architecture: u64, address: u64, size: Option<&mut u64>, memory: *const u8, text: Out<usize>, client: *mut c_void,
        symbolizer: Option<Symbolizer>,
    ) {
        let (architecture, size) = (handles::architecture(architecture)?, given(size)?);
        // SAFETY: as the header demands.
        let mut it = unsafe { decode(architecture, address, *size, memory) }?;
        if text.is_some() {
            if let Effect::Branch(target) | Effect::BranchIf(_, target) = it.effect
                && !it.text.starts_with("s_cbranch_i_fork")
            {
                it.text += &format!("  # {}", symbol(target, client, symbolizer)?);
            }
            put(text, copy_text(&it.text)?)?;
        }
        *size = it.size;
        Ok(())
    }

    fn amd_dbgapi_classify_instruction(
        architecture: u64, address: u64, size: Option<&mut u64>, memory: *const u8, kind: Out<u32>, properties: Out<u32>,
        information: Out<usize>,
    ) {
        let (architecture, size, kind) = (handles::architecture(architecture)?, given(size)?, given(kind)?);
        // SAFETY: as the header demands.
        let it = unsafe { decode(architecture, address, *size, memory) }?;
        let (number, words) = classify(architecture, it.effect);
        if let Some(information) = information {
            information.write(if words.is_empty() { 0 } else { copy(&words[..])? });
        }
        _ = put(properties, 0);
        kind.write(number);
        *size = it.size;
        Ok(())
    }
}
