//! The GPUs that callers have described or named, and what they ask about them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{PoisonError, RwLock};

use hetscope_aqlprofile::{Axis, Block, Error, Gpu, Topology};

use crate::hsa::{self, Attribute};
use crate::memory::{Out, UserData};
use crate::status::{Failure, Result, Status, each, given, guard};

#[derive(Clone, PartialEq)]
struct Description {
    name: String,
    topology: Topology,
    domain: u32,
    location: u32,
}

pub struct Agent {
    description: Description,
    /// A GPU that is not supported can still be registered, as tools register all that they find.
    gpu: std::result::Result<Gpu, Error>,
}

/// There is one for each distinct GPU, for good. A handle is an index.
static AGENTS: RwLock<Vec<&'static Agent>> = RwLock::new(Vec::new());

impl Description {
    fn folder(&self) -> String {
        let (bus, slot) = (self.location >> 8 & 0xff, self.location >> 3 & 0x1f);
        format!("/sys/bus/pci/devices/{:04x}:{bus:02x}:{slot:02x}.0", self.domain)
    }

    fn register(self) -> u64 {
        let mut agents = AGENTS.write().unwrap_or_else(PoisonError::into_inner);
        let index = agents.iter().position(|it| it.description == self).unwrap_or_else(|| {
            let mut gpu = Gpu::new(&self.name, self.topology);
            gpu.iter_mut().for_each(|gpu| gpu.discover(self.folder().as_ref()));
            agents.push(Box::leak(Box::new(Agent { description: self, gpu })));
            agents.len() - 1
        });
        index as u64
    }
}

impl Agent {
    pub fn registered(handle: u64) -> Result<&'static Agent> {
        let agents = AGENTS.read().unwrap_or_else(PoisonError::into_inner);
        agents.get(handle as usize).copied().ok_or(Failure::Agent)
    }

    pub fn gpu(&self) -> Result<&Gpu> {
        self.gpu.as_ref().map_err(|cause| cause.clone().into())
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// Whether it is a virtual function of a shared GPU.
    pub fn is_virtual(&self) -> bool {
        std::path::Path::new(&self.description.folder()).join("physfn").exists()
    }
}

pub fn registered(handle: u64) -> Result<&'static Gpu> {
    Agent::registered(handle)?.gpu()
}

/// Asks each time, since a runtime that has been started again may reuse its handles.
pub fn of_runtime(agent: hsa::Agent) -> Result<&'static Gpu> {
    let ask = agent.attributes()?;
    let number = |attribute| ask(attribute).map(|value| value[0] as u32);
    let describe = || {
        let name = ask(Attribute::Name)?.map(u64::to_ne_bytes);
        let topology = Topology {
            dies: number(Attribute::Dies).unwrap_or(1),
            engines: number(Attribute::Engines)?,
            units: number(Attribute::Units)?,
            arrays: number(Attribute::Arrays)?,
        };
        Some(Description {
            name: CStr::from_bytes_until_nul(name.as_flattened()).ok()?.to_string_lossy().into(),
            topology,
            domain: number(Attribute::Domain).unwrap_or(0),
            location: number(Attribute::Location).unwrap_or(0),
        })
    };
    registered(describe().ok_or(Failure::Undescribed)?.register())
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Info {
    name: *const c_char,
    dies: u32,
    engines: u32,
    units: u32,
    arrays: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct PlacedInfo {
    info: Info,
    domain: u32,
    location: u32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_register_agent_info(
    handle: Out<u64>,
    info: *const c_void,
    version: u32,
) -> Status {
    guard(|| {
        // SAFETY: the version says which of the two it is.
        let placed = unsafe {
            match version {
                1 => info.cast::<Info>().as_ref().map(|&info| PlacedInfo {
                    info,
                    domain: 0,
                    location: 0,
                }),
                2 => info.cast::<PlacedInfo>().as_ref().copied(),
                _ => return Err(Failure::Invalid("version of an agent", version.into())),
            }
        };
        let PlacedInfo { info, domain, location } = given("agent_info", placed)?;
        let Info { name, dies, engines, units, arrays } = info;
        // SAFETY: a C string, or null.
        let (name, topology) = (unsafe { text(name) }?, Topology { dies, engines, units, arrays });
        given("agent_id", handle)?
            .write(Description { name, topology, domain, location }.register());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_register_agent(handle: Out<u64>, info: *const c_void) -> Status {
    // SAFETY: the same arguments.
    unsafe { aqlprofile_register_agent_info(handle, info, 1) }
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_get_version(version: Out<[u32; 3]>) -> Status {
    guard(|| given("version", version).map(|version| _ = version.write([1, 0, 0])))
}

unsafe fn text(name: *const c_char) -> Result<String> {
    given("name", (!name.is_null()).then_some(()))?;
    // SAFETY: the callers pass on a C string.
    Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
}

#[repr(C)]
struct BlockQuery {
    name: *const c_char,
    id: u32,
    instances: u32,
}

/// # Safety
/// `query` is null, or a query with a name.
pub unsafe fn find_block(
    gpu: &Gpu,
    query: *mut c_void,
    instances: impl FnOnce(&Block) -> u32,
) -> Result {
    // SAFETY: as the caller promises.
    let query = given("value", unsafe { query.cast::<BlockQuery>().as_mut() })?;
    // SAFETY: the same.
    let name = unsafe { text(query.name) }?;
    let block = gpu.block_named(&name).ok_or(Failure::BlockName(name))?;
    (query.id, query.instances) = (block.id, instances(block));
    Ok(())
}

/// By their numbers. No GPU that is supported has samples along the second.
pub const AXES: [&CStr; 6] = [c"XCD", c"AID", c"SE", c"SA", c"WGP", c"INSTANCE"];

pub type OnCoordinate =
    unsafe extern "C" fn(c_int, c_int, c_int, c_int, *const c_char, UserData) -> Status;

/// # Safety
/// The callback takes this data.
pub unsafe fn tell_coordinates(
    coordinates: impl Iterator<Item = (Axis, u32, u32)>,
    call: Option<OnCoordinate>,
    data: UserData,
) -> Result {
    let call = given("callback", call)?;
    for (position, (axis, extent, at)) in (0..).zip(coordinates) {
        let name = AXES[axis as usize].as_ptr();
        // SAFETY: as the caller promises. AMD's library ignores the answer, so callers may too.
        unsafe { call(position, axis as c_int, extent as c_int, at as c_int, name, data) };
    }
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_iterate_event_ids(
    call: Option<unsafe extern "C" fn(c_int, *const c_char, UserData) -> Status>,
    data: UserData,
) -> Status {
    guard(|| {
        let call = given("callback", call)?;
        // SAFETY: the caller's callback, with its data.
        each((0..).zip(AXES), |(id, name)| unsafe { call(id, name.as_ptr(), data) })
    })
}
