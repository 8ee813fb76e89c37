//! Sums the dispatches of each kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_kernel::report::Place;
use hetscope_sim::{Counts, Dispatch};

use crate::report::{Instruction, Line, Profile};
use crate::{Modules, advice};

#[derive(Default)]
pub struct Profiles(BTreeMap<String, (Profile, BTreeMap<u64, Instruction>)>);

impl Profiles {
    /// A kernel that is in no module is left out.
    pub fn add(&mut self, dispatch: &Dispatch, modules: &Modules) {
        let kernel = dispatch.kernel();
        let Some(symbol) = modules.symbol(kernel.entry) else { return };
        let (profile, instructions) = self.0.entry(symbol.into()).or_insert_with(|| {
            let profile = Profile {
                name: hetscope_names::demangle(symbol),
                symbol: symbol.into(),
                target: kernel.target.name,
                wave_size: kernel.wave_size,
                launches: 0,
                waves: 0,
                is_complete: true,
                counts: Counts::default(),
                advice: Vec::new(),
                lines: Vec::new(),
                instructions: Vec::new(),
            };
            (profile, BTreeMap::new())
        });
        profile.launches += 1;
        profile.waves = profile.waves.saturating_add(dispatch.wave_count());
        profile.is_complete &= dispatch.groups_left() == 0;
        for counted in dispatch.profile() {
            let position = modules.nearest(counted.address);
            let empty = Instruction { position, text: counted.text, counts: Counts::default() };
            instructions.entry(empty.position.address).or_insert(empty).counts += counted.counts;
            profile.counts += counted.counts;
        }
    }

    /// The busiest first.
    pub fn finish(self) -> Vec<Profile> {
        let finish = |(mut profile, instructions): (Profile, BTreeMap<u64, Instruction>)| {
            profile.instructions = instructions.into_values().collect();
            let mut lines = BTreeMap::<&Place, Counts>::new();
            for Instruction { position, counts, .. } in &profile.instructions {
                position.place.iter().for_each(|place| *lines.entry(place).or_default() += *counts);
            }
            profile.lines = lines
                .into_iter()
                .map(|(place, counts)| Line { place: place.clone(), counts })
                .collect();
            profile.lines.sort_by_key(|it| Reverse(it.counts.executions));
            profile.advice = advice::of(&profile);
            profile
        };
        let mut all = Vec::from_iter(self.0.into_values().map(finish));
        all.sort_by_key(|it| Reverse(it.counts.executions));
        all
    }
}
