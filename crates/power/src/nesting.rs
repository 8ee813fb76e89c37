//! Decides which watt sensor includes which. Sources say only what each sensor covers.

use std::collections::HashMap;
use std::iter::successors;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    /// Everything behind the power supply.
    Machine,
    /// RAPL's `psys`: the processors and their memory.
    Platform,
    /// A socket's CPU, GPU and memory together, as on the MI300A.
    Module(u32),
    /// The processor in a socket, with any graphics built into it.
    Package(u32),
    Die {
        package: u32,
        die: u32,
    },
    /// A graphics card or the like, by a name that is its own.
    Device(String),
    /// Some share of a domain. Two parts are never the same thing.
    Part(Box<Domain>),
}

impl Domain {
    pub fn part(&self) -> Domain {
        Domain::Part(Box::new(self.clone()))
    }

    fn enclosing(&self) -> Option<Domain> {
        Some(match self {
            Domain::Machine => return None,
            Domain::Platform | Domain::Device(_) => Domain::Machine,
            Domain::Module(_) => Domain::Platform,
            Domain::Package(socket) => Domain::Module(*socket),
            Domain::Die { package, .. } => Domain::Package(*package),
            Domain::Part(whole) => (**whole).clone(),
        })
    }
}

/// For each sensor, the one that holds it: the first of its own domain, or else of the nearest
/// enclosing domain that has a sensor.
pub fn holders(domains: &[Option<&Domain>]) -> Vec<Option<usize>> {
    let mut first = HashMap::new();
    for (index, domain) in domains.iter().enumerate() {
        if let Some(domain) = domain.filter(|domain| !matches!(domain, Domain::Part(_))) {
            first.entry(domain).or_insert(index);
        }
    }
    let holder = |(index, domain): (usize, &Option<&Domain>)| {
        successors(domain.cloned(), Domain::enclosing)
            .find_map(|domain| first.get(&domain).copied().filter(|&holder| holder != index))
    };
    domains.iter().enumerate().map(holder).collect()
}
