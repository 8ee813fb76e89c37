//! Commands that list and choose waves and lanes.

use std::collections::BTreeMap;

use hetscope_dbgapi::WaveId;

use super::{Command, Console, number, table};
use crate::error::{Error, Result, usage};
use crate::session::{Focus, Gpu};
use crate::value::Item;

pub const COMMANDS: &[Command] = &[
    Command {
        names: &["info waves", "info threads"],
        arguments: "",
        help: "List the waves, and where each is",
        run: Console::list_waves,
    },
    Command {
        names: &["info lanes"],
        arguments: "",
        help: "List the wave's lanes, and which are active",
        run: Console::list_lanes,
    },
    Command {
        names: &["info dispatches"],
        arguments: "",
        help: "List the launches that have waves",
        run: Console::list_dispatches,
    },
    Command {
        names: &["wave", "thread", "t"],
        arguments: "[NUMBER]",
        help: "Choose a wave",
        run: Console::choose_wave,
    },
    Command {
        names: &["lane"],
        arguments: "[NUMBER]",
        help: "Choose one of its lanes",
        run: Console::choose_lane,
    },
    Command {
        names: &["item"],
        arguments: "X[,Y[,Z]]",
        help: "Choose the wave and lane of a work-item, by its global id",
        run: Console::choose_item,
    },
];

/// The first and the last of a wave's work-items.
pub fn items(gpu: &Gpu, wave: WaveId) -> String {
    let mut all = (0..gpu.process.wave(wave).map_or(0, |it| it.lanes()))
        .filter_map(|lane| Item::of(&gpu.process, wave, lane));
    span(all.next().into_iter().chain(all.next_back()).map(|it| it.text(it.global())))
}

/// The first and the last.
pub fn span(mut texts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(texts.next().into_iter().chain(texts.last())).join("-")
}

/// The runs of neighbours that are the same.
pub fn runs<T: PartialEq>(
    lanes: &[(u32, Option<Item>, T)],
) -> impl Iterator<Item = (String, String, &T)> {
    lanes.chunk_by(|a, b| a.2 == b.2).map(|run| {
        let items = run.iter().filter_map(|it| it.1).map(|it| it.text(it.global()));
        (span(run.iter().map(|it| it.0.to_string())), span(items), &run[0].2)
    })
}

impl Console {
    /// Says which wave and lane are looked at, if they have changed or if it is asked for.
    pub(super) fn name_focus(&mut self, is_asked: bool) -> Result {
        let Focus { wave, lane, .. } = self.session.focus()?;
        if self.named.replace((wave, lane)) == Some((wave, lane)) && !is_asked {
            return Ok(());
        }
        let is_active = self.session.gpu()?.active_lanes(wave).contains(&lane);
        let mut look = self.session.look()?;
        let (number, item) =
            (look.number, look.item().map(|it| format!(": {it}")).unwrap_or_default());
        self.say(format!(
            "[wave {number}, lane {lane}{item}{}]",
            if is_active { "" } else { "; not active" }
        ))
    }

    fn choose(&mut self, focus: Focus) -> Result {
        self.session.gpu()?.choose(focus);
        self.name_focus(true)?;
        self.show_frame()
    }

    fn choose_wave(&mut self, text: &str) -> Result {
        if text.is_empty() {
            return self.name_focus(true);
        }
        let (wanted, gpu) = (number::<u32>(text, "a wave's number")?, self.session.gpu()?);
        let wave = gpu.numbered().into_iter().find(|it| it.0 == wanted).ok_or(Error::NoSuch {
            what: "wave",
            which: text.into(),
            listing: "info waves",
        })?;
        let focus = gpu.focus_on(wave.1);
        self.choose(focus)
    }

    fn choose_lane(&mut self, text: &str) -> Result {
        if text.is_empty() {
            return self.name_focus(true);
        }
        let (lane, focus) = (number(text, "a lane's number")?, self.session.focus()?);
        match self.lanes()?.iter().any(|it| it.0 == lane) {
            true => self.choose(Focus { lane, ..focus }),
            false => Err(Error::NoSuch { what: "lane", which: text.into(), listing: "info lanes" }),
        }
    }

    fn choose_item(&mut self, text: &str) -> Result {
        let given = text
            .split([',', ' ', '(', ')'])
            .filter(|it| !it.is_empty())
            .map(|it| number::<u32>(it, "a global id, such as 201 or 3,5"));
        let mut id = given.collect::<Result<Vec<_>>>()?;
        if !(1..=3).contains(&id.len()) {
            return usage("give a global id, such as 201 or 3,5");
        }
        id.resize(3, 0);
        let (own, gpu) = (self.session.focus()?.wave, self.session.gpu()?);
        let dispatch =
            |wave| gpu.process.workgroup(gpu.process.wave(wave).ok()?.workgroup).ok()?.dispatch;
        let lanes = |wave| {
            (0..gpu.process.wave(wave).map_or(0, |it| it.lanes())).map(move |lane| Focus {
                wave,
                lane,
                frame: 0,
            })
        };
        let all = gpu
            .numbered()
            .into_iter()
            .filter(|it| dispatch(it.1) == dispatch(own))
            .flat_map(|it| lanes(it.1));
        match all.into_iter().find(|it| {
            Item::of(&gpu.process, it.wave, it.lane).is_some_and(|it| it.global()[..] == id)
        }) {
            Some(focus) => self.choose(focus),
            None => usage(format!(
                "work-item {text} has ended or has not started; catch it with `break PLACE if $item.x == {}`",
                id[0]
            )),
        }
    }

    /// Those that are work-items, with whether each is active.
    pub(super) fn lanes(&mut self) -> Result<Vec<(u32, Option<Item>, bool)>> {
        let (wave, gpu) = (self.session.focus()?.wave, self.session.gpu()?);
        Ok(gpu.lanes(wave))
    }

    fn list_lanes(&mut self, _: &str) -> Result {
        let lanes = self.lanes()?;
        let rows = runs(&lanes).map(|(lanes, items, &is_active)| {
            vec![lanes, items, if is_active { "active" } else { "not active" }.into()]
        });
        self.say(table(
            std::iter::once(["Lanes", "Work-items", "State"].map(Into::into).into())
                .chain(rows)
                .collect(),
        ))
    }

    fn list_waves(&mut self, _: &str) -> Result {
        let (own, gpu) = (self.session.focus()?.wave, self.session.gpu()?);
        let mut rows =
            vec![Vec::from(["  Wave", "Block", "Work-items", "Active", "Where"].map(String::from))];
        for (number, wave) in gpu.numbered() {
            let (block, items) = (
                Item::of(&gpu.process, wave, 0).map(|it| it.text(it.block)).unwrap_or_default(),
                items(gpu, wave),
            );
            let active = gpu.active_lanes(wave).len().to_string();
            let look = gpu.look(Focus { wave, lane: 0, frame: 0 }, usize::MAX)?;
            let level = &look.stack()?.frames[look.stack()?.first_own()].level;
            let place = level.place.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
            rows.push(vec![
                format!("{} {number}", if wave == own { '*' } else { ' ' }),
                block,
                items,
                active,
                format!("{}{place}", level.name),
            ]);
        }
        self.say(table(rows))
    }

    fn list_dispatches(&mut self, _: &str) -> Result {
        let (gpu, mut counts) =
            (self.session.focus().and_then(|_| self.session.gpu())?, BTreeMap::new());
        for (_, wave) in gpu.numbered() {
            *counts
                .entry(gpu.process.workgroup(gpu.process.wave(wave)?.workgroup)?.dispatch)
                .or_insert(0) += 1;
        }
        let mut rows = vec![Vec::from(
            ["Packet", "Grid", "Group", "LDS bytes", "Live waves", "Kernel"].map(String::from),
        )];
        for (dispatch, waves) in counts
            .into_iter()
            .filter_map(|(id, waves)| Some((gpu.process.dispatch(id?).ok()?, waves)))
        {
            let (packet, sizes) =
                (dispatch.packet, |sizes: [u32; 3]| sizes.map(|it| it.to_string()).join("x"));
            let name = gpu.code_at(dispatch.entry).and_then(|it| {
                Some(it.module.function_at(it.own(dispatch.entry))?.name.to_string())
            });
            let numbers = [
                dispatch.packet_id.to_string(),
                sizes(packet.grid),
                sizes(packet.group.map(Into::into)),
                packet.lds_bytes.to_string(),
                waves.to_string(),
            ];
            rows.push(numbers.into_iter().chain(name).collect());
        }
        self.say(table(rows))
    }
}
