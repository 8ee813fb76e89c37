//! LLVM's disassembler, through its C interface.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null;

use anyhow::{Context, ensure};
use hetscope_isa::table::Encoding;
use libloading::Library;

const LIBRARY: &str = "libLLVM.so.22.1";

type Pointer = *const c_void;
type Create = unsafe extern "C" fn(
    *const c_char,
    *const c_char,
    *const c_char,
    Pointer,
    i32,
    Pointer,
    Pointer,
) -> Pointer;
type Disassemble = unsafe extern "C" fn(Pointer, *const u8, u64, u64, *mut c_char, usize) -> usize;

#[derive(Clone, Copy)]
pub struct Llvm(Create, Disassemble);

pub struct Disassembler(Pointer, Disassemble);

impl Llvm {
    pub fn load() -> anyhow::Result<Llvm> {
        // SAFETY: the types are those of llvm-c/Target.h and Disassembler.h. It is never unloaded.
        unsafe {
            let library = Library::new(LIBRARY).context("install the package libllvm22")?;
            let library = Box::leak(Box::new(library));
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                library.get::<unsafe extern "C" fn()>(
                    format!("LLVMInitializeAMDGPU{part}").as_bytes(),
                )?();
            }
            Ok(Llvm(
                *library.get(b"LLVMCreateDisasmCPUFeatures")?,
                *library.get(b"LLVMDisasmInstruction")?,
            ))
        }
    }

    pub fn disassembler(self, target: &str, wave_size: u32) -> anyhow::Result<Disassembler> {
        let (name, features) =
            (CString::new(target)?, CString::new(format!("+wavefrontsize{wave_size}"))?);
        // SAFETY: the strings outlive the call, and the callbacks are optional.
        let context = unsafe {
            self.0(
                c"amdgcn-amd-amdhsa".as_ptr(),
                name.as_ptr(),
                features.as_ptr(),
                null(),
                0,
                null(),
                null(),
            )
        };
        ensure!(!context.is_null(), "LLVM has no {target}");
        Ok(Disassembler(context, self.1))
    }
}

impl Disassembler {
    /// The instruction's size and text, in which each complaint is marked as a comment.
    pub fn ask(&self, encoding: Encoding) -> Option<(u8, String)> {
        let bytes = [&encoding.low.to_le_bytes()[..], &encoding.high.to_le_bytes()].concat();
        let mut text = [0_u8; 1024];
        // SAFETY: both buffers have the sizes given.
        let size = unsafe {
            self.1(
                self.0,
                bytes.as_ptr(),
                bytes.len() as u64,
                0,
                text.as_mut_ptr().cast(),
                text.len(),
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok().filter(|_| size > 0)?;
        Some((size as u8, text.to_str().ok()?.trim().replace(";", "/*;*/")))
    }
}
