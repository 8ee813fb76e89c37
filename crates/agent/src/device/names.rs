//! Functions that are known only at run time: kernels, transfers, ranges and CUDA's calls.

use hetscope_trace::definition::{Function, SiteId};
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use crate::named::MAX_NAME_BYTES;
use crate::{focus, site};

/// Names take site ids, and a program that numbers its ranges must leave some for its calls.
const MAX_NAMES: usize = 10_000;
const OTHERS: &str = "(other names)";

/// By role, and then by name.
#[derive(Default)]
pub struct Names(FxHashMap<u8, FxHashMap<Box<[u8]>, SiteId>>);

impl Names {
    pub fn site(&mut self, api: Api, role: Role, name: &[u8]) -> SiteId {
        let known = self.0.entry(role.0).or_default();
        let mut name = &name[..name.len().min(MAX_NAME_BYTES)];
        if known.len() >= MAX_NAMES && !known.contains_key(name) {
            name = OTHERS.as_bytes();
        }
        if let Some(&site) = known.get(name) {
            return site;
        }
        if known.len() >= MAX_NAMES {
            super::notice(format_args!(
                "a process gave its kernels or ranges over {MAX_NAMES} different names; \
                 later ones are counted as `{OTHERS}`"
            ));
        }
        let function = Function {
            id: SiteId(0),
            name: String::from_utf8_lossy(name),
            api: api.name().into(),
            role,
            arguments: role.arguments().into(),
        };
        let site = match focus::allows(role, &function.name) {
            true => site::add_function(function).unwrap_or_default(),
            false => site::EXCLUDED,
        };
        *known.entry(name.into()).or_insert(site)
    }

    /// The collective libraries' kernels mostly wait for other devices.
    pub fn kernel(&mut self, api: Api, name: &[u8]) -> SiteId {
        let bare = match name.strip_prefix(b"_Z") {
            Some(rest) => &rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..],
            None => name,
        };
        let talks = bare.starts_with(b"nccl") || bare.starts_with(b"rccl");
        self.site(api, if talks { Role::DEVICE_COMMUNICATION } else { Role::KERNEL }, name)
    }
}
