//! A monitor's file reads at any moment as far as it has been published.

use std::fs;

use hetscope_trace::Warning;
use hetscope_trace::definition::*;
use hetscope_trace::event::Point;
use hetscope_trace::manifest::{Finish, Manifest};
use hetscope_trace::write::{PackWriter, TrackWriter};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::seen::{self, Event, STEM};
use crate::{seeded, word};

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn each_reading_has_all_that_was_published(
        batches in vec(vec((0..1000_u64, any::<u32>(), word()), 1..30), 1..6),
        cut: prop::sample::Index,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (folder, path) = (folder.path(), folder.path().join(STEM).with_extension("monitor"));
        Manifest::new().write(folder).unwrap();
        let mut pack = PackWriter::create_growing(&path).unwrap();
        pack.define(&Definition::Process(ProcessInfo::default())).unwrap();
        let (mut track, mut events, mut now) = (TrackWriter::new(TrackId(1), 0), Vec::new(), 0);
        for batch in batches {
            for (gap, stack, weight) in batch {
                let point = Point::Sample { thread: SampledId(1), stack: StackId(stack), weight };
                track.point(now, point);
                events.push(Event::Point(now, point));
                now += gap;
            }
            track.flush(&mut pack).and_then(|()| pack.publish()).unwrap();
            let (trace, seen) = seen::read(folder);
            prop_assert_eq!(trace.monitors[0].definitions.end.ending, Ending::Running);
            prop_assert_eq!((&seen.tracks[0], trace.warnings, seen.damage), (&events, vec![], vec![]));
        }
        pack.finish().unwrap();
        let finish = Some(Finish { monitors: 1, ..Finish::default() });
        Manifest { finish, ..Manifest::new() }.write(folder).unwrap();
        let (trace, seen) = seen::read(folder);
        prop_assert_ne!(trace.monitors[0].definitions.end.ending, Ending::Running);
        prop_assert_eq!((&seen.tracks[0], trace.warnings), (&events, vec![]));

        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..cut.index(whole.len())]).unwrap();
        let (trace, seen) = seen::read(folder);
        prop_assert!(events.starts_with(&seen.tracks[0]));
        prop_assert!(trace.warnings.iter().any(|it| matches!(it, Warning::Cut { .. })), "no cut");

        // The same cut, as a reader finds it in the middle of a write.
        Manifest::new().write(folder).unwrap();
        let writer = fs::File::open(&path).unwrap();
        writer.lock().unwrap();
        let (trace, growing) = seen::read(folder);
        prop_assert_eq!((&growing.tracks[0], trace.warnings, growing.damage), (&seen.tracks[0], vec![], vec![]));
    }
}
