//! The shapes of tokens. They are whole nibbles, and their lowest bits say which they are.

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Vector,
    Instruction,
    Immediate,
    /// Of a mask of waves.
    Immediates,
    Ready,
    Address,
    Start,
    /// On gfx12, more bytes may follow it.
    LongStart,
    End,
    Register,
    Miscellaneous,
    Header,
    Padding,
    Delay,
    Timestamp,
    /// Only its time matters.
    Other,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub token: Token,
    pub nibbles: u8,
    /// Where it has the cycles since the token before.
    pub shift: u8,
    pub mask: u16,
}

/// The first family, the lowest bits and their number, the size in bits, and the bits of the time.
type Row = (u8, Token, u8, u32, u8, [u8; 2]);

/// Later rows replace earlier ones.
const ROWS: &[Row] = {
    use Token::*;
    &[
        (10, Padding, 0x00, 4, 4, [0, 0]),
        (10, Timestamp, 0x01, 7, 64, [0, 0]),
        (10, Instruction, 0x02, 3, 20, [4, 7]),
        (10, Vector, 0x03, 3, 12, [3, 6]),
        (10, Immediates, 0x04, 5, 24, [5, 8]),
        (10, Other, 0x05, 5, 20, [5, 8]), // a wave's registers
        (10, Other, 0x06, 5, 52, [5, 8]), // a shader's own word
        (10, Delay, 0x08, 4, 8, [4, 8]),
        (10, Register, 0x09, 4, 64, [4, 7]),
        (10, Start, 0x0c, 5, 32, [5, 7]),
        (10, Immediate, 0x0d, 4, 12, [4, 7]),
        (10, Header, 0x11, 7, 64, [0, 0]),
        (10, Ready, 0x14, 5, 24, [5, 8]),
        (10, End, 0x15, 5, 20, [5, 8]),
        (10, Other, 0x16, 5, 28, [5, 8]), // a shader's own byte
        (10, LongStart, 0x1c, 5, 48, [5, 7]),
        (10, Address, 0x21, 7, 64, [8, 11]),
        (10, Other, 0x31, 7, 64, [7, 9]), // how busy the units are
        (10, Miscellaneous, 0x51, 7, 24, [7, 16]),
        (10, Other, 0x61, 8, 24, [8, 11]), // an event
        (10, Other, 0x71, 7, 64, [7, 10]), // a dispatch
        (10, Other, 0xe1, 8, 32, [8, 11]), // an event with a number
        (11, Timestamp, 0x01, 7, 48, [0, 0]),
        (11, Other, 0x31, 7, 48, [7, 9]),
        (12, Timestamp, 0x01, 7, 64, [0, 0]),
        (12, Instruction, 0x02, 3, 20, [3, 6]),
        (12, Other, 0x05, 5, 24, [5, 8]),
        (12, Other, 0x06, 7, 56, [7, 10]),
        (12, Other, 0x16, 6, 48, [6, 9]), // the active lanes of three instructions
        (12, LongStart, 0x1c, 5, 40, [5, 7]),
        (12, Address, 0x21, 7, 72, [8, 11]),
        (12, Other, 0x46, 7, 32, [7, 10]), // a shader's own byte
        (12, Other, 0x66, 7, 24, [7, 10]), // the active lanes of one
    ]
};

/// By a token's first byte.
pub fn shapes(family: u8) -> [Shape; 256] {
    let mut all = [Shape { token: Token::Other, nibbles: 1, shift: 0, mask: 0 }; 256];
    for &(_, token, low, count, size, [shift, end]) in ROWS.iter().filter(|row| row.0 <= family) {
        let shape = Shape { token, nibbles: size / 4, shift, mask: (1 << (end - shift)) - 1 };
        all[usize::from(low)..].iter_mut().step_by(1 << count).for_each(|it| *it = shape);
    }
    all
}
