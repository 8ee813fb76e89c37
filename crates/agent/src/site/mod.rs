//! Turns a call's return address, and as many above it as it takes, into a site.
//!
//! Sites form a tree: a function at the root, and one caller more at each step. One table, which
//! is read without a lock, maps a site and a return address to the next site, and keeps with it
//! how to step to the next frame. A call from the user's own code takes one look-up.

mod maps;
mod modules;
mod standard;
mod unwind;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use hetscope_trace::definition::{
    Definition, Function, Module, ModuleId, Names, Place, Site, SiteId, SourceFrame,
};
use hetscope_trace::layout::Api;
use hetscope_trace::record::SITE_BITS;
use hetscope_trace::thin::Class;

pub use self::modules::identify;
use self::modules::{Code, Modules};
use self::unwind::{Frame, Rule};
use crate::arch::{Caller, doors};
use crate::entry::{self, Entry};
use crate::process::{PROCESS, Shared, Stopped};

/// How many of the user's frames a site holds, for most calls and for long ones.
pub const USER_FRAMES: u32 = 1;
pub const DEEP_USER_FRAMES: u32 = 6;
/// Limits on the frames that one call may step through, and on those that it may add to its site.
const MAX_STEPS: usize = 64;
const MAX_FRAMES: u32 = 24;

const TABLE_BITS: u32 = 17;
const TABLE_SIZE: usize = 1 << TABLE_BITS;
/// Keeps probe sequences short.
const MAX_ROWS: usize = TABLE_SIZE * 3 / 4;
/// Stands for a function that the user has left out.
pub const EXCLUDED: SiteId = SiteId((1 << SITE_BITS) - 1);
const MAX_SITES: u32 = EXCLUDED.0 - 1;

/// No code has such an address. It stands for a line of a script, below the script's module.
const SCRIPT: usize = 1 << 47;
const LINE_BITS: u32 = 24;
/// Marks a site in a script, among the bits of its class.
const IN_SCRIPT: u8 = 0x80;

/// A site, or none, in the top bits, above a return address.
#[derive(Clone, Copy, PartialEq)]
pub struct Key(pub u64);

impl Key {
    const ADDRESS_BITS: u32 = 64 - SITE_BITS;
    const EMPTY: u64 = 0;
    /// The row's code has been unloaded.
    const DEAD: u64 = 1;

    #[inline(always)]
    pub fn new(site: SiteId, address: usize) -> Key {
        Key(u64::from(site.0) << Key::ADDRESS_BITS | address as u64)
    }

    pub fn site(self) -> SiteId {
        SiteId((self.0 >> Key::ADDRESS_BITS) as u32)
    }

    pub fn address(self) -> usize {
        (self.0 << SITE_BITS >> SITE_BITS) as usize
    }

    pub fn has_address(self, address: usize) -> bool {
        self.address() == address
    }

    #[inline(always)]
    fn home(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - TABLE_BITS)) as usize
    }
}

/// `| rule: 32 | unused: 13 | code: 3 | site: 16 |`
#[derive(Clone, Copy)]
struct Node(u64);

impl Node {
    const STANDARD: u64 = 1 << 16;
    const RUNTIME: u64 = 1 << 17;
    const DRIVER: u64 = 1 << 18;

    fn new(site: SiteId, code: Code, rule: Rule) -> Node {
        let code = match code {
            Code::User => 0,
            Code::Standard => Node::STANDARD,
            Code::Runtime => Node::RUNTIME,
            Code::Driver => Node::RUNTIME | Node::DRIVER,
        };
        Node(u64::from(rule.0) << 32 | code | u64::from(site.0))
    }

    #[inline(always)]
    fn site(self) -> SiteId {
        SiteId((self.0 as u16).into())
    }

    #[inline(always)]
    fn is_users(self) -> bool {
        self.0 & (Node::STANDARD | Node::RUNTIME) == 0
    }

    fn is_runtime(self) -> bool {
        self.0 & Node::RUNTIME != 0
    }

    fn rule(self) -> Rule {
        Rule((self.0 >> 32) as u32)
    }
}

/// Rows are added under the process's lock, and never moved. Valid when zeroed.
#[repr(C, align(4096))]
pub struct SiteTable {
    rows: [[AtomicU64; 2]; TABLE_SIZE],
    /// By site: its function's [`Class`].
    classes: [AtomicU8; 1 << SITE_BITS],
    is_full: AtomicBool,
    /// Set once half of the sites are used, to keep the rest for calls that have none.
    is_scarce: AtomicBool,
}

/// What only the writer of the table needs. Valid when zeroed.
pub struct SiteIndex {
    /// The rows in use, which spares a walk over the whole table's untouched pages.
    used: [u32; MAX_ROWS],
    rows: usize,
    /// How many sites there are besides the functions' own.
    sites: u32,
    is_defined: [bool; 1 << 12],
    modules: Modules,
}

impl SiteIndex {
    fn next(&self) -> u32 {
        entry::all().len() as u32 + self.sites + 1
    }
}

impl SiteTable {
    /// The key's row, or the empty one where it would go.
    #[inline(always)]
    fn probe(&self, key: Key) -> Result<Node, usize> {
        let mut index = key.home();
        loop {
            let [stored, node] = &self.rows[index];
            match stored.load(Acquire) {
                found if found == key.0 => return Ok(Node(node.load(Relaxed))),
                Key::EMPTY => return Err(index),
                _ => index = (index + 1) % TABLE_SIZE,
            }
        }
    }

    /// The site of a call that the user's own code has made from this place before.
    #[inline(always)]
    pub fn plain_site(&self, key: Key) -> Option<SiteId> {
        let [stored, node] = &self.rows[key.home()];
        let node = if stored.load(Acquire) == key.0 {
            Node(node.load(Relaxed))
        } else {
            std::hint::cold_path();
            self.probe(key).ok()?
        };
        node.is_users().then(|| node.site())
    }

    /// `None` if the table is full.
    #[inline]
    fn node(&self, key: Key) -> Result<Option<Node>, Stopped> {
        match self.probe(key) {
            Ok(node) => Ok(Some(node)),
            Err(_) if self.is_full.load(Relaxed) => Ok(None),
            Err(_) if PROCESS.has_stopped() => Err(Stopped),
            Err(_) => PROCESS.locked(|shared| self.add(shared, key)),
        }
    }

    #[cold]
    fn add(&self, shared: &mut Shared, key: Key) -> Result<Option<Node>, Stopped> {
        let row = match self.probe(key) {
            Ok(node) => return Ok(Some(node)),
            Err(row) => row,
        };
        let next_site = shared.sites.next();
        if shared.sites.rows >= MAX_ROWS || next_site > MAX_SITES {
            return self.give_up(shared).map(|()| None);
        }
        self.is_scarce.store(next_site > MAX_SITES / 2, Relaxed);

        // The byte before a return address is part of the call, even if that ends its function.
        let address = key.address().wrapping_sub(1);
        let is_script = key.address() & SCRIPT != 0;
        let module = if is_script { None } else { modules::containing(shared, address)? };
        let (code, rule, place) = match module {
            None if is_script => (Code::User, Rule::STOP, script_place(key.address())),
            Some(module) if doors::behind_stub(key.address()).is_some() => {
                (Code::Runtime, Rule::STUB, module.place(address))
            }
            Some(module) => {
                (module.code_at(address), module.rule_at(address), module.place(address))
            }
            None => {
                let place = Place { module: Default::default(), address: address as u64 };
                (Code::User, Rule::STOP, place)
            }
        };
        let mut site = SiteId(0);
        if key.site() != site {
            site = SiteId(next_site);
            define_function(shared, key.site())?;
            shared.define(&Definition::Site(Site { id: site, callee: key.site(), place }))?;
            shared.sites.sites += 1;
            self.set_class(site, class(key.site().0).0 | if is_script { IN_SCRIPT } else { 0 });
        }
        let node = Node::new(site, code, rule);
        self.rows[row][1].store(node.0, Relaxed);
        self.rows[row][0].store(key.0, Release);
        shared.sites.used[shared.sites.rows] = row as u32;
        shared.sites.rows += 1;
        Ok(Some(node))
    }

    fn set_class(&self, site: SiteId, bits: u8) {
        self.classes[usize::from(site.0 as u16)].store(bits, Relaxed);
    }

    /// From now on, calls from new places are recorded under their function alone.
    fn give_up(&self, shared: &mut Shared) -> Result<(), Stopped> {
        const NOTICE: &str = "a process made calls from more than 65,000 different stacks; \
            later calls from new places are counted, but have no site";
        entry::all().iter().try_for_each(|entry| define_function(shared, entry.site()))?;
        shared.define(&Definition::Notice(NOTICE.into()))?;
        self.is_full.store(true, Relaxed);
        Ok(())
    }
}

fn define_function(shared: &mut Shared, site: SiteId) -> Result<(), Stopped> {
    let flag = site.0 as usize % shared.sites.is_defined.len();
    if let Some(entry) = Entry::of_site(site).filter(|_| !shared.sites.is_defined[flag]) {
        shared.define(&entry.definition())?;
        shared.sites.is_defined[flag] = true;
        PROCESS.sites.set_class(site, Class::of(entry.role, entry.api.map_or("", Api::name)).0);
    }
    Ok(())
}

/// Gives an id to a function that no table lists, such as a kernel, unless none is left.
pub fn add_function(function: Function) -> Option<SiteId> {
    let added = PROCESS.locked(|shared| {
        let id = SiteId(shared.sites.next());
        if id.0 > MAX_SITES {
            return PROCESS.sites.give_up(shared).map(|()| None);
        }
        PROCESS.sites.set_class(id, Class::of(function.role, &function.api).0);
        shared.define(&Definition::Function(Function { id, ..function }))?;
        shared.sites.sites += 1;
        Ok(Some(id))
    });
    added.ok().flatten()
}

pub fn class(site: u32) -> Class {
    Class(PROCESS.sites.classes[usize::from(site as u16)].load(Relaxed) & !IN_SCRIPT)
}

pub fn is_in_script(site: SiteId) -> bool {
    PROCESS.sites.classes[usize::from(site.0 as u16)].load(Relaxed) & IN_SCRIPT != 0
}

fn script_place(address: usize) -> Place {
    let module = ModuleId(((address - SCRIPT) >> LINE_BITS) as u32);
    Place { module, address: (address % (1 << LINE_BITS)) as u64 }
}

pub fn add_script(path: &str) -> Option<ModuleId> {
    let added = PROCESS.locked(|shared| {
        let (id, path) = (shared.sites.modules.next_id(), path.as_bytes().into());
        shared
            .define(&Definition::Module(Module { id, path, build_id: Default::default() }))
            .map(|()| id)
    });
    added.ok()
}

/// Gives an address that stands for a place in a script, which has no other with this `number`.
pub fn add_script_line(script: ModuleId, number: usize, frame: SourceFrame) -> usize {
    let address = SCRIPT | (script.0 as usize) << LINE_BITS | (number % (1 << LINE_BITS));
    PROCESS.define(&Definition::Names(Names {
        place: script_place(address),
        frames: vec![frame].into(),
    }));
    address
}

#[inline]
fn code_is(return_address: usize, test: impl Fn(Node) -> bool) -> Result<bool, Stopped> {
    Ok(PROCESS.sites.node(Key::new(SiteId(0), return_address))?.is_some_and(test))
}

pub fn is_in_runtime(return_address: usize) -> Result<bool, Stopped> {
    code_is(return_address, Node::is_runtime)
}

pub fn is_not_users(return_address: usize) -> Result<bool, Stopped> {
    code_is(return_address, |node| !node.is_users())
}

#[inline]
pub fn is_in_driver(return_address: usize) -> bool {
    code_is(return_address, |node| node.0 & Node::DRIVER != 0).unwrap_or(false)
}

/// The site of a call that returns to `address`.
#[inline]
pub fn at(function: SiteId, address: usize) -> Result<SiteId, Stopped> {
    let address = doors::behind_stub(address).unwrap_or(address);
    Ok(PROCESS.sites.node(Key::new(function, address))?.map_or(function, Node::site))
}

/// The site of a call: its direct caller, and the frames above up to `user_frames` of the user's.
/// Frames of runtime libraries in between are left out, since their number of paths is endless.
pub fn of_call(function: SiteId, caller: Caller, user_frames: u32) -> Result<SiteId, Stopped> {
    let table = &PROCESS.sites;
    let mut frame = Frame::of(caller);
    let Some(mut node) = table.node(Key::new(function, frame.address))? else {
        return Ok(function);
    };
    let wanted = if table.is_scarce.load(Relaxed) { USER_FRAMES } else { user_frames };
    let (mut site, mut frames, mut users) = (node.site(), 1, u32::from(node.is_users()));
    for _ in 0..MAX_STEPS {
        if users >= wanted || frames >= MAX_FRAMES {
            break;
        }
        // SAFETY: the frames above a call are live while it is.
        let Some(above) = (unsafe { frame.step(node.rule()) }) else { break };
        frame = above;
        let Some(place) = table.node(Key::new(SiteId(0), frame.address))? else { break };
        node = place;
        if !place.is_runtime() {
            let Some(longer) = table.node(Key::new(site, frame.address))? else { break };
            (site, frames, users) =
                (longer.site(), frames + 1, users + u32::from(place.is_users()));
        }
    }
    Ok(site)
}

/// Forgets the code that `dlclose` has unloaded, since other code may come to its addresses.
pub fn forget_unloaded() {
    if PROCESS.files().is_none() {
        return;
    }
    let _ = PROCESS.locked(|shared| {
        let SiteIndex { used, rows, modules, .. } = &mut shared.sites;
        while let Some(range) = modules.take_unloaded() {
            for &row in &used[..*rows] {
                let key = &PROCESS.sites.rows[row as usize % TABLE_SIZE][0];
                if range.contains(&Key(key.load(Relaxed)).address().wrapping_sub(1)) {
                    key.store(Key::DEAD, Release);
                }
            }
        }
        Ok(())
    });
}
