#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hetscope_fuzz::feed(bytes));
