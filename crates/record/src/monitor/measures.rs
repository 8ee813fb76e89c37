//! What a recording measures from outside, and how other hosts' recorders are told.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hetscope_sampler::{Event, MAX_RATE_HZ, Request};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measures {
    pub sampling: Option<Request>,
    /// The absolute path of the sysfs whose sensors are read.
    pub power: Option<PathBuf>,
}

impl Measures {
    /// `RATE:TIMER:EVENTS:SYSFS`, since launchers pass on few other signs unharmed.
    pub(crate) fn to_text(&self) -> OsString {
        let sampling = self.sampling.as_ref().map_or("::".into(), |request| {
            let events = Vec::from_iter(request.events.iter().map(Event::to_string)).join(",");
            format!("{}:{}:{events}", request.rate_hz, request.allows_timer)
        });
        let mut text = OsString::from(sampling + ":");
        text.extend(self.power.as_deref().map(AsRef::<OsStr>::as_ref));
        text
    }

    pub(crate) fn from_text(text: &OsStr) -> Measures {
        let fields: Vec<_> = text.as_bytes().splitn(4, |&byte| byte == b':').collect();
        let field = |index: usize| str::from_utf8(fields.get(index)?).ok();
        let sampling = || {
            Some(Request {
                rate_hz: field(0)?.parse().ok().filter(|rate| (1..=MAX_RATE_HZ).contains(rate))?,
                allows_timer: field(1)?.parse().ok()?,
                events: field(2)?.split(',').filter_map(Event::named).collect(),
            })
        };
        let power = fields.get(3).filter(|path| !path.is_empty());
        Measures { sampling: sampling(), power: power.map(|path| OsStr::from_bytes(path).into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_come_back_from_their_text() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let events = Event::names().chain(["r1c2"]).filter(|_| dice.u8(..8) == 0);
            let events = events.filter_map(Event::named).collect();
            let request =
                Request { rate_hz: dice.u32(1..=MAX_RATE_HZ), allows_timer: dice.bool(), events };
            let path = Vec::from_iter((0..dice.usize(1..30)).map(|_| dice.u8(1..)));
            let measures = Measures {
                sampling: dice.bool().then_some(request),
                power: dice.bool().then(|| OsStr::from_bytes(&path).into()),
            };
            assert_eq!(Measures::from_text(&measures.to_text()), measures);
            assert_eq!(Measures::from_text(OsStr::from_bytes(&path)).sampling, None);
        }
    }
}
