//! What each source hands over: its sensors, the means to read them, and what went wrong.

use std::time::Duration;

use crate::Problem;
use crate::nesting::Domain;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Watts,
    Celsius,
    Megahertz,
    Percent,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Unit::Watts => "W",
            Unit::Celsius => "°C",
            Unit::Megahertz => "MHz",
            Unit::Percent => "%",
        }
    }
}

/// A sensor before it has its unique name and its place among the others.
pub struct Channel {
    pub name: String,
    pub unit: Unit,
    /// For watts: what they cover.
    pub domain: Option<Domain>,
    /// The PCI address of a device that is no card of `class/drm`.
    pub address: Option<String>,
}

impl Channel {
    pub fn power(name: String, domain: Domain) -> Channel {
        Channel { name, unit: Unit::Watts, domain: Some(domain), address: None }
    }

    pub fn level(name: String, unit: Unit) -> Channel {
        Channel { name, unit, domain: None, address: None }
    }
}

/// Given the time since its last call, appends one value for each of its channels.
pub type Reader = Box<dyn FnMut(Duration, &mut Vec<Option<f64>>) + Send>;

#[derive(Default)]
pub struct Source {
    pub channels: Vec<Channel>,
    pub readers: Vec<Reader>,
    pub problem: Option<Problem>,
}

impl Source {
    pub fn add(
        &mut self,
        channel: Channel,
        mut read: impl FnMut(Duration) -> Option<f64> + Send + 'static,
    ) {
        self.add_group(vec![channel], Box::new(move |time, values| values.push(read(time))));
    }

    /// Adds channels whose values come from one read.
    pub fn add_group(&mut self, channels: Vec<Channel>, reader: Reader) {
        self.channels.extend(channels);
        self.readers.push(reader);
    }

    /// A source costs one warning: the first, unless a later one has a remedy and that has none.
    pub fn report(&mut self, problem: impl Into<Problem>) {
        let problem = problem.into();
        let has_remedy = problem.remedy.is_some();
        if self.problem.as_ref().is_none_or(|first| first.remedy.is_none() && has_remedy) {
            self.problem = Some(problem);
        }
    }

    /// Explains a source that has neither sensors nor a problem.
    pub fn or_else(mut self, problem: impl FnOnce() -> Problem) -> Source {
        if self.channels.is_empty() && self.problem.is_none() {
            self.problem = Some(problem());
        }
        self
    }
}

impl Problem {
    pub(crate) fn absent(cause: impl Into<String>) -> Problem {
        Problem { is_absent: true, cause: cause.into(), remedy: None }
    }

    pub(crate) fn broken(cause: impl Into<String>) -> Problem {
        Problem { is_absent: false, cause: cause.into(), remedy: None }
    }

    pub(crate) fn with_remedy(self, command: impl Into<String>) -> Problem {
        Problem { remedy: Some(command.into()), ..self }
    }
}
