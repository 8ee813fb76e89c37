//! Random sets of counters and metrics, on each GPU.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};

use hetscope_counters::plan::{Plan, plan};
use hetscope_counters::{Catalogue, Definitions, Machine};

fn names(plan: &Plan) -> Vec<&str> {
    plan.passes.iter().flat_map(|it| &it.counters).map(|it| &*it.name).collect()
}

#[test]
fn each_counter_is_in_one_of_the_fewest_passes() {
    let mut random = fastrand::Rng::with_seed(1);
    for machine in Machine::models() {
        let (catalogue, gpu) =
            (Catalogue::new(&machine.target, &Definitions::default()), machine.gpu().unwrap());
        let plan = |names: &[String]| plan(&machine, &catalogue, names, false).unwrap();
        let all = Vec::from_iter(catalogue.entries.iter().map(|it| it.name.clone()));
        for count in (1..all.len()).step_by(7).chain([all.len()]) {
            let asked = random.choose_multiple(all.iter().cloned(), count);
            let (whole, each) = (plan(&asked), Vec::from_iter(asked.chunks(1).map(plan)));
            let wanted = BTreeSet::from_iter(each.iter().flat_map(names));
            assert_eq!(
                (names(&whole).len(), BTreeSet::from_iter(names(&whole))),
                (wanted.len(), wanted.clone())
            );

            // An accumulator takes two counters, of which one holds its level.
            let mut needed = BTreeMap::<_, usize>::new();
            for it in whole.passes.iter().flat_map(|it| &it.counters) {
                let is_carried = wanted.contains(&*format!("accumulate({},HIGH_RES)", it.name));
                *needed.entry(it.block).or_default() +=
                    if it.name.contains('(') { 2 } else { (!is_carried).into() };
            }
            let least = needed
                .iter()
                .map(|(block, count)| count.div_ceil(gpu.block_named(block).unwrap().capacity()));
            assert_eq!(whole.passes.len(), least.max().unwrap_or(0), "{asked:?}");
        }
    }
}

#[test]
fn each_gpu_has_the_metrics_of_a_verdict() {
    for machine in Machine::models() {
        let catalogue = Catalogue::new(&machine.target, &Definitions::default());
        let usual = Vec::from_iter(catalogue.usual_metrics().map(|it| &*it.name));
        let wanted =
            ["Wavefronts", "VALUBusy", "L2CacheHit", "FETCH_SIZE", "WRITE_SIZE", "VectorOps"];
        assert!(wanted.iter().all(|it| usual.contains(it)), "{}: {usual:?}", machine.name);
        let has_flops = ["gfx90a", "gfx942", "gfx950"].contains(&&*machine.target);
        assert_eq!(usual.contains(&"FlopCycles"), has_flops);
    }
}

#[test]
fn a_metric_s_counters_share_a_pass_where_they_can() {
    let machine = Machine::named("MI300X").unwrap();
    let asked = ["L2CacheHit", "FETCH_SIZE", "WRITE_SIZE"].map(String::from);
    let plan =
        plan(&machine, &Catalogue::new("gfx942", &Definitions::default()), &asked, false).unwrap();
    let second = Vec::from_iter(plan.passes[1].counters.iter().map(|it| &*it.name));
    assert_eq!(second, ["TCC_EA0_RDREQ", "TCC_EA0_RDREQ_32B", "TCC_BUBBLE"]);
}
