//! How many waves fit on a SIMD, counted as LLVM counts them.

use hetscope_isa::{Family, Resources, Target};

use crate::report::{Curve, Occupancy, Resource};

const MAX_GROUP_SIZE: u32 = 1024;
/// The most scalar registers that allow so many waves. RDNA has enough for all.
const SCALAR_STEPS: [(u32, u32); 3] = [(80, 10), (88, 9), (100, 8)];

#[derive(Clone, Copy)]
pub struct Demand {
    target: &'static Target,
    wave_size: u32,
    spans_two_units: bool,
    /// In the order of [`Resource`].
    amounts: [u32; 4],
    /// Vector and scalar registers. A compiler reserves more than it uses where it expects few waves.
    reserved: [u32; 2],
}

const ALL: [Resource; 4] = [Resource::Vgprs, Resource::Sgprs, Resource::Lds, Resource::GroupSize];

impl Demand {
    /// If neither the kernel nor the user gives a group's size, it is the better of one wave and the most.
    pub fn new(target: &'static Target, resources: &Resources, group_size: Option<u32>) -> Demand {
        let &Resources {
            vgprs,
            sgprs,
            reserved_vgprs,
            reserved_sgprs,
            lds_bytes,
            spans_two_units,
            ..
        } = resources;
        let wave_size = resources.wave_size.clamp(target.usual_wave_size(), 64);
        // The descriptor rounds scalars up to 8, and the steps do not.
        let reserved = [
            reserved_vgprs,
            if reserved_sgprs >= sgprs.saturating_add(8) { reserved_sgprs } else { 0 },
        ];
        let with_group = |size: u32| {
            let amounts = [vgprs, sgprs, lds_bytes, size.clamp(1, MAX_GROUP_SIZE)];
            Demand { target, wave_size, spans_two_units, amounts, reserved }
        };
        let required =
            resources.required_group.map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul));
        let most =
            Some(resources.max_group_size).filter(|&size| size > 0).unwrap_or(MAX_GROUP_SIZE);
        match required.or(group_size) {
            Some(size) => with_group(size),
            None => std::cmp::max_by_key(with_group(wave_size.min(most)), with_group(most), |it| {
                it.waves()
            }),
        }
    }

    fn with(mut self, resource: Resource, amount: u32) -> Demand {
        self.amounts[resource as usize] = amount;
        self
    }

    fn lds_bytes(self) -> u32 {
        self.target.lds_bytes << u32::from(self.spans_two_units)
    }

    /// The waves that this resource alone allows.
    fn allowed_by(self, resource: Resource) -> u32 {
        let (target, amount) = (self.target, self.amounts[resource as usize].clamp(1, 1 << 24));
        let simds = if target.family == Family::Gfx9 || self.spans_two_units { 4 } else { 2 };
        let group_waves = self.amounts[Resource::GroupSize as usize].div_ceil(self.wave_size);
        let of_groups = |groups: u32| (groups * group_waves).div_ceil(simds);
        let waves = match resource {
            Resource::Vgprs => {
                let lanes = self.wave_size / target.usual_wave_size();
                target.vector_registers
                    / lanes
                    / amount.next_multiple_of(target.vector_granule / lanes)
            }
            Resource::Sgprs if target.family > Family::Gfx9 => u32::MAX,
            Resource::Sgprs => {
                SCALAR_STEPS.iter().find(|step| amount <= step.0).map_or(7, |step| step.1)
            }
            Resource::Lds => of_groups(self.lds_bytes() / amount),
            // A group of one wave needs no barrier.
            Resource::GroupSize if group_waves == 1 => u32::MAX,
            Resource::GroupSize => of_groups(
                (target.max_waves_per_simd * simds / group_waves)
                    .min(16 << u32::from(self.spans_two_units)),
            ),
        };
        waves.clamp(1, target.max_waves_per_simd)
    }

    fn waves(self) -> u32 {
        ALL.into_iter().map(|resource| self.allowed_by(resource)).min().unwrap_or(1)
    }

    /// The nearest amount with which the resource allows more than `waves`.
    fn relief(self, resource: Resource, waves: u32) -> Option<u32> {
        let amount = self.amounts[resource as usize];
        let helps = |&amount: &u32| self.with(resource, amount).allowed_by(resource) > waves;
        match resource {
            Resource::Lds => (1..=128)
                .map(|groups| self.lds_bytes() / groups)
                .find(|it| *it < amount && helps(it)),
            Resource::GroupSize => {
                let sizes = (self.wave_size..=MAX_GROUP_SIZE)
                    .step_by(self.wave_size as usize)
                    .filter(helps);
                sizes
                    .filter(|&size| self.with(resource, size).allowed_by(Resource::Lds) > waves)
                    .min_by_key(|size| size.abs_diff(amount))
            }
            _ => (1..amount.min(1024)).rev().find(helps),
        }
    }

    fn next_step(self, limits: &[Resource]) -> Option<String> {
        let (waves, mut relieved, mut changes) = (self.waves(), self, Vec::new());
        for &resource in limits {
            let amount = relieved.relief(resource, waves)?;
            let fewer = self.amounts[resource as usize].saturating_sub(amount);
            let noun =
                |many: &'static str| if fewer == 1 { many.trim_end_matches('s') } else { many };
            changes.push(match resource {
                Resource::GroupSize => format!("groups of {amount}"),
                Resource::Lds => format!("{fewer} fewer {} of LDS", noun("bytes")),
                _ => format!("{fewer} fewer {}", noun(resource.title())),
            });
            relieved = relieved.with(resource, amount);
        }
        let verb =
            if changes.len() == 1 && changes[0].starts_with("1 ") { "gives" } else { "give" };
        (relieved.waves() > waves)
            .then(|| format!("{} {verb} {} waves", changes.join(" and "), relieved.waves()))
    }

    pub fn occupancy(self) -> Occupancy {
        let held = [0, 1].into_iter().fold(self, |it, index| {
            it.with(ALL[index], self.amounts[index].max(self.reserved[index]))
        });
        let (waves, most, is_held) =
            (held.waves(), self.target.max_waves_per_simd, held.waves() < self.waves());
        let limit = |&resource: &Resource| {
            waves < most && if is_held { held } else { self }.allowed_by(resource) == waves
        };
        let limited_by = Vec::from_iter(ALL.into_iter().filter(limit));
        let unheld = || {
            format!(
                "it reserves registers that it does not use; another launch bound or amdgpu_waves_per_eu gives up to {} waves",
                self.waves()
            )
        };
        Occupancy {
            waves_per_simd: waves,
            max_waves_per_simd: most,
            group_size: self.amounts[Resource::GroupSize as usize],
            next_step: if is_held { Some(unheld()) } else { self.next_step(&limited_by) },
            limited_by,
        }
    }

    pub fn curves(self) -> Vec<Curve> {
        let curve = |resource: Resource| {
            let amounts = match resource {
                Resource::Vgprs => {
                    Vec::from_iter(1..=256 << u32::from(self.target.has_joint_registers()))
                }
                Resource::Sgprs => Vec::from_iter(1..=112),
                Resource::Lds => (1..=128)
                    .rev()
                    .map(|groups| (self.lds_bytes() / groups).min(self.target.lds_bytes))
                    .collect(),
                Resource::GroupSize => {
                    (self.wave_size..=MAX_GROUP_SIZE).step_by(self.wave_size as usize).collect()
                }
            };
            let mut steps = Vec::from_iter(
                amounts
                    .into_iter()
                    .rev()
                    .map(|amount| (amount, self.with(resource, amount).waves())),
            );
            steps.dedup_by_key(|step| step.1);
            steps.reverse();
            Curve { resource, value: self.amounts[resource as usize], steps }
        };
        ALL.into_iter()
            .filter(|&it| it != Resource::Sgprs || self.target.family == Family::Gfx9)
            .map(curve)
            .collect()
    }
}
