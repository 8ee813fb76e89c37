//! Runs the commands of random passes on a model of the command processor.

#![allow(clippy::unwrap_used)]

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use hetscope_aqlprofile::streaming::{Layout, Streaming};
use hetscope_aqlprofile::trace::{Buffers, Options, ThreadTrace};
use hetscope_aqlprofile::{Accumulate, Command, Counters, Error, Event, Gpu, Place, Topology};

const NAMES: [&str; 9] =
    ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"];
const RESULTS: u64 = 0x7f00_0000_0000;
const ONE_DIE: Topology = Topology { dies: 1, engines: 4, units: 64, arrays: 1 };

fn any_gpu(random: &mut Rng) -> Gpu {
    let name = random.choice(NAMES).unwrap();
    let dies = if name > "gfx940" { random.u32(1..=8) } else { 1 };
    let (engines, arrays) = (dies * random.u32(1..=4), random.u32(1..=2));
    let units = engines * arrays * random.u32(2..=10);
    Gpu::new(name, Topology { dies, engines, units, arrays }).unwrap()
}

fn any_events(gpu: &Gpu, random: &mut Rng) -> Vec<Event> {
    let mut events = Vec::new();
    for id in 1..random.u32(2..40) {
        let block = random.choice(gpu.blocks()).unwrap();
        let instance = random.u32(..gpu.instances(block));
        events.push(Event { block: block.id, instance, id, ..Event::default() });
        if Counters::new(gpu, &events).is_err() {
            events.pop();
        }
    }
    events
}

/// Checks that they are whole, and are encoded as they were.
fn commands(words: &[u32]) -> Vec<Command<'_>> {
    let (all, mut again) = (Vec::from_iter(Command::decode_all(words)), Vec::new());
    all.iter().for_each(|it| it.encode(&mut again));
    assert_eq!(again, words);
    all
}

fn built(build: impl FnOnce(&mut Vec<u32>)) -> Vec<u32> {
    let mut words = Vec::new();
    build(&mut words);
    words
}

fn settings(gpu: &Gpu, words: &[u32]) -> HashMap<&'static str, u32> {
    let setting = |command| match command {
        Command::SetUserRegister { register, value } => Some((gpu.register_name(register)?, value)),
        _ => None,
    };
    commands(words).into_iter().filter_map(setting).collect()
}

#[test]
fn each_sample_is_written_once_within_the_buffer() {
    let mut random = Rng::with_seed(1);
    for _ in 0..500 {
        let gpu = any_gpu(&mut random);
        let events = any_events(&gpu, &mut random);
        let counters = Counters::new(&gpu, &events).unwrap();
        commands(&built(|out| (counters.start(out), counters.stop(out)).0));
        let mut written = HashSet::new();
        for command in commands(&built(|out| counters.read(RESULTS, out))) {
            if let Command::Copy { to: Place::Memory(to) | Place::Cached(to), .. } = command {
                assert!(to - RESULTS + 4 <= counters.buffer_bytes() as u64, "{gpu:?}");
                written.insert(to - RESULTS);
            }
        }
        let mut reported = HashSet::new();
        for sample in counters.samples() {
            assert!(written.remove(&(8 * sample.slot as u64)));
            let block = gpu.block(sample.event.block).unwrap();
            let place = gpu.coordinates(block, sample.number).map(|it| it.2);
            assert!(reported.insert((sample.event.id, Vec::from_iter(place))), "{sample:?}");
        }
        assert!(events.iter().all(|event| reported.iter().any(|it| it.0 == event.id)));
    }
}

#[test]
fn an_accumulator_follows_its_level() {
    let gpu = Gpu::new("gfx90a", ONE_DIE).unwrap();
    let event = |id, accumulate| Event { block: 6, instance: 0, id, accumulate };
    let events = [event(5, Accumulate::Finely), event(4, Accumulate::No)];
    let counters = Counters::new(&gpu, &events).unwrap();
    let settings = settings(&gpu, &built(|out| counters.start(out)));
    let selected = [0, 1, 2].map(|at| settings[&*format!("SQ_PERFCOUNTER{at}_SELECT")] & 0x1ff);
    assert_eq!(selected, [4, 5, 185]);
    assert_eq!(counters.samples().count(), 2 * 4);
}

#[test]
fn engines_get_parts_of_the_buffer_that_do_not_overlap() {
    let mut random = Rng::with_seed(2);
    for _ in 0..300 {
        let gpu = any_gpu(&mut random);
        let options =
            Options { engines: random.u64(1..1 << gpu.topology().engines), ..Options::default() };
        let (data, data_bytes) = (1 << 32, random.u64(8 << 20..400 << 20));
        let buffers = Buffers { control: RESULTS, data, data_bytes, spares: Vec::new() };
        let trace = ThreadTrace::new(&gpu, options, buffers).unwrap();
        commands(&built(|out| (trace.start(out), trace.stop(out)).0));
        let mut end = data;
        for engine in trace.engines() {
            let part = trace.outcome(engine, &std::array::from_fn(|_| random.u8(..))).data;
            assert!(part.start >= end && part.end <= part.start + trace.capacity());
            end = part.start + trace.capacity();
        }
        assert!(end <= data + data_bytes);
    }
}

#[test]
fn a_layout_survives_its_bytes_and_damage_to_them() {
    let (mut random, gpu) = (Rng::with_seed(3), Gpu::new("gfx942", ONE_DIE).unwrap());
    for _ in 0..300 {
        let mut events = any_events(&gpu, &mut random);
        events.retain(|it| Streaming::is_supported(&gpu, gpu.block(it.block).unwrap()));
        let streaming = Streaming::new(&gpu, &events, 64).unwrap();
        commands(&built(|out| streaming.start(out)));
        let mut bytes = streaming.layout.to_bytes();
        assert_eq!(Layout::from_bytes(&bytes).as_ref(), Ok(&streaming.layout));

        // With each place holding its own number, no two readings are the same.
        let sample = (0..streaming.layout.sample_bytes() as u16 / 2).flat_map(u16::to_le_bytes);
        let mut places = HashSet::new();
        let check = |it: hetscope_aqlprofile::streaming::Reading| assert!(places.insert(it.value));
        streaming.layout.decode(&Vec::from_iter(sample), check).unwrap();
        assert!(places.len() >= events.len() && places.iter().all(|&place| place >= 4));

        bytes[random.usize(..64)] = random.u8(..);
        if let Ok(layout) = Layout::from_bytes(&bytes) {
            assert_eq!(layout.decode(&vec![0; layout.sample_bytes()], drop), Ok(()));
        }
    }
}

#[test]
fn any_words_are_decoded_or_refused() {
    let mut random = Rng::with_seed(4);
    for _ in 0..20_000 {
        let mut words = Vec::from_iter((0..random.usize(1..10)).map(|_| random.u32(..)));
        words[0] = words[0] & 0x7_7f00 | 3 << 30;
        assert!(Command::decode(&words).is_none_or(|(_, rest)| rest.len() < words.len()));
    }
}

#[test]
fn a_gpu_that_cannot_be_is_refused() {
    assert_eq!(Gpu::new("gfx803", ONE_DIE).err(), Some(Error::UnknownGpu("gfx803".into())));
    for topology in [
        Topology { engines: 0, ..ONE_DIE },
        Topology { dies: 3, ..ONE_DIE },
        Topology { units: u32::MAX, ..ONE_DIE },
    ] {
        assert_eq!(Gpu::new("gfx942", topology).err(), Some(Error::Topology));
    }
}

#[test]
fn the_driver_may_move_the_registers() {
    let (device, mut gpu) = (tempfile::tempdir().unwrap(), Gpu::new("gfx1100", ONE_DIE).unwrap());
    assert_eq!(gpu.register_name(0xc200), Some("GRBM_GFX_INDEX"));
    let folder = device.path().join("ip_discovery/die/0/GC/0");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("base_addr"), "0x00001260\n0x0000B000\n").unwrap();
    gpu.discover(device.path());
    assert_eq!(gpu.register_name(0xd200), Some("GRBM_GFX_INDEX"));
}
