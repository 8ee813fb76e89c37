//! The editor's questions about a stopped program.

use hetscope_dbgapi::Space;
use hetscope_kernel::report::Place;
use serde_json::{Value as Json, json};

use super::breakpoints::address;
use super::tree::{Child, Handles, Node, Window, children, variable};
use super::wire::Request;
use super::{Adapter, arguments};
use crate::commands::{instruction_text, items};
use crate::error::{Error, Result, usage};
use crate::expression::parse;
use crate::session::Focus;
use crate::value::{Format, Look, address_text};

/// An editor needs a thread to pause, also while no wave is stopped.
pub const HOST: u32 = 1;

pub fn thread_id(wave: u32) -> u32 {
    HOST + wave
}

fn source(place: &Place) -> Json {
    json!({"name": place.file.rsplit('/').next(), "path": place.file})
}

fn format_of(request: &Request) -> Format {
    if request.arguments["format"]["hex"] == true { Format::Hex } else { Format::Natural }
}

impl Adapter<'_> {
    pub(super) fn focus_of(&mut self, thread: &Json) -> Result<Focus> {
        let gpu = self.session()?.gpu()?;
        let wave =
            gpu.numbered().into_iter().find(|it| *thread == thread_id(it.0)).ok_or_else(|| {
                if *thread == HOST {
                    Error::NoWave
                } else {
                    Error::NoSuch { what: "thread", which: thread.to_string(), listing: "threads" }
                }
            })?;
        Ok(gpu.focus_on(wave.1))
    }

    fn look(&mut self, focus: Focus) -> Result<(Look<'_>, &mut Handles)> {
        Ok((
            self.console.as_mut().ok_or(Error::NotRunning)?.session.look_at(focus)?,
            &mut self.handles,
        ))
    }

    pub(super) fn threads(&mut self) -> Result<Json> {
        let mut all = vec![json!({"id": HOST, "name": "host"})];
        if let Ok(gpu) = self.session().and_then(|it| it.gpu()) {
            let name = |(number, wave)| {
                format!(
                    "wave {number}, lane {}: work-items {}",
                    gpu.focus_on(wave).lane,
                    items(gpu, wave)
                )
            };
            all.extend(
                gpu.numbered()
                    .into_iter()
                    .map(|it| json!({"id": thread_id(it.0), "name": name(it)})),
            );
        }
        Ok(json!({"threads": all}))
    }

    pub(super) fn stack_trace(&mut self, request: &Request) -> Result<Json> {
        if request.arguments["threadId"] == HOST {
            return Ok(json!({"stackFrames": [], "totalFrames": 0}));
        }
        let (window, focus, first_line): (Window, _, _) =
            (arguments(request)?, self.focus_of(&request.arguments["threadId"])?, self.first_line);
        let (look, handles) = self.look(focus)?;
        let frames = &look.stack()?.frames;
        let shown = frames.iter().enumerate().skip(window.start as usize).take(window.most()).map(|(frame, it)| {
            let id = handles.add(Focus { frame, ..focus }, Node::Frame);
            let mut body = json!({"id": id, "name": *it.level.name, "line": 0, "column": 0, "instructionPointerReference": format!("{:#x}", it.call.pc)});
            if let Some(place) = &it.level.place {
                (body["source"], body["line"], body["column"]) = (source(place), (place.line - 1 + first_line).into(), 1.into());
            }
            if it.level.is_library {
                // An editor then shows the first frame that is the user's own.
                body["presentationHint"] = "subtle".into();
                body.get_mut("source").into_iter().for_each(|it| it["presentationHint"] = "deemphasize".into());
            }
            body
        });
        Ok(json!({"stackFrames": Vec::from_iter(shown), "totalFrames": frames.len()}))
    }

    pub(super) fn scopes(&mut self, request: &Request) -> Result<Json> {
        let focus = self.handles.get(&request.arguments["frameId"])?.0;
        let all = [
            ("Locals", Node::Locals),
            ("Work-item", Node::Item),
            ("All lanes", Node::AllLanes),
            ("Registers", Node::Registers),
        ];
        let scope = |(name, node)| json!({"name": name, "expensive": matches!(node, Node::Registers), "variablesReference": self.handles.add(focus, node)});
        Ok(json!({"scopes": all.map(scope)}))
    }

    fn children(
        &mut self,
        request: &Request,
        window: &Window,
    ) -> Result<(Focus, Node, Vec<Child>)> {
        let (focus, node) = self.handles.get(&request.arguments["variablesReference"])?;
        let lanes = self.session()?.gpu()?.lanes(focus.wave);
        children(&mut self.look(focus)?.0, &node, &lanes, window).map(|it| (focus, node, it))
    }

    fn child(&mut self, request: &Request) -> Result<(Focus, Child)> {
        let name = request.arguments["name"].as_str().unwrap_or_default();
        let window = Window {
            start: name.trim_matches(['[', ']']).parse().unwrap_or(0),
            ..Window::default()
        };
        let (focus, _, all) = self.children(request, &window)?;
        all.into_iter()
            .find(|it| it.name == name)
            .map(|it| (Focus { lane: it.lane, ..focus }, it))
            .ok_or(Error::NoSymbol(name.into()))
    }

    pub(super) fn variables(&mut self, request: &Request) -> Result<Json> {
        let (focus, node, mut all) = self.children(request, &arguments(request)?)?;
        all.retain(|it| {
            request.arguments["filter"]
                != if it.name.starts_with('[') { "named" } else { "indexed" }
        });
        let (mut look, handles) = self.look(focus)?;
        let shown = all.into_iter().map(|child| match node {
            Node::AllLanes => {
                let kind = child.value.map(|it| it.kind.name.clone()).unwrap_or_default();
                json!({"name": child.name, "value": kind, "variablesReference": handles.add(focus, Node::Lanes(child.path))})
            }
            _ => variable(&mut look, handles, focus, child, format_of(request)),
        });
        Ok(json!({"variables": Vec::from_iter(shown)}))
    }

    pub(super) fn set_variable(&mut self, request: &Request) -> Result<Json> {
        let (focus, child) = self.child(request)?;
        let (mut look, handles) = self.look(focus)?;
        let assignment = parse(&format!(
            "{} = ({})",
            child.path,
            request.arguments["value"].as_str().unwrap_or_default()
        ))?;
        let value = Ok(look.evaluate(&assignment)?);
        Ok(variable(&mut look, handles, focus, Child { value, ..child }, format_of(request)))
    }

    /// Its id is an expression that means the same in any frame.
    pub(super) fn describe_data(&mut self, request: &Request) -> Result<Json> {
        let (focus, Child { path, value, .. }) = self.child(request)?;
        let (value, is_focus) = (
            value?,
            self.session()?.focus().is_ok_and(|it| (it.wave, it.lane) == (focus.wave, focus.lane)),
        );
        let place = value
            .address()
            .map(|(space, address)| space.resolve(address))
            .filter(|it| it.0 == Space::Global || is_focus);
        let Some((space, address)) = place else {
            return Ok(json!({"dataId": null, "description": "It is not in memory."}));
        };
        let typed = format!("*({} *){}", value.kind.name, address_text(space, address));
        let mut look = self.look(focus)?.0;
        let id = match parse(&typed).and_then(|it| look.evaluate(&it)) {
            Ok(_) => typed,
            Err(_) => format!("*(uchar *){}@{}", address_text(space, address), value.kind.bytes),
        };
        let kinds =
            if space == Space::Global { &["write", "read", "readWrite"][..] } else { &["write"] };
        Ok(json!({"dataId": id, "description": path, "accessTypes": kinds}))
    }

    /// In the console, what is no expression may be one of the prompt's commands.
    pub(super) fn evaluate(&mut self, request: &Request) -> Result<Json> {
        let text = request.arguments["expression"].as_str().unwrap_or_default();
        let focus = self
            .handles
            .get(&request.arguments["frameId"])
            .map(|it| it.0)
            .or_else(|_| self.session()?.focus());
        let answer = parse(text).and_then(|expression| {
            let focus = *focus.as_ref().or(Err(Error::NoWave))?;
            let (mut look, handles) = self.look(focus)?;
            if expression.assigns() && request.arguments["context"] == "hover" {
                return usage("that would change a variable");
            }
            let child = Child {
                name: String::new(),
                path: text.into(),
                lane: focus.lane,
                value: Ok(look.evaluate(&expression)?),
            };
            let mut body = variable(&mut look, handles, focus, child, format_of(request));
            body["result"] = body["value"].take();
            Ok(body)
        });
        if answer.is_ok() || request.arguments["context"] != "repl" {
            return answer;
        }
        let (takes_invalidation, console) = (self.takes_invalidation, self.console()?);
        if let Ok(focus) = focus {
            console.session.gpu()?.choose(focus);
        }
        let (done, said) = (console.perform(text), std::mem::take(&mut console.gathered));
        if takes_invalidation && console.session.focus().ok() != focus.ok() {
            self.events.push(("invalidated", json!({"areas": ["all"]})));
        }
        match done {
            Ok(()) => Ok(json!({"result": said.trim_end(), "variablesReference": 0})),
            Err(Error::NoCommand(_)) => answer,
            Err(error) => Err(error),
        }
    }

    /// Rows outside the function are there, and marked as no instructions.
    pub(super) fn disassemble(&mut self, request: &Request) -> Result<Json> {
        let (window, first_line): (Window, _) = (arguments(request)?, self.first_line);
        let at = address(request.arguments["memoryReference"].as_str().unwrap_or_default())?
            .wrapping_add_signed(window.offset);
        let found = self
            .session()?
            .gpu()?
            .code_at(at)
            .and_then(|code| Some((code, code.module.function_at(code.own(at))?)));
        let Some((code, function)) = found else {
            return usage(format!("no kernel has code at {at:#x}"));
        };
        let steps = &code.module.body(function).0;
        let first = (steps.partition_point(|it| it.address < code.own(at)) as i64)
            .saturating_add(window.instruction_offset);
        let row = |index: i64| match steps.get(index as usize) {
            Some(step) => {
                let mut body = json!({"address": format!("{:#x}", code.absolute(step.address)), "instruction": instruction_text(step, function.range.start), "symbol": *function.name});
                if let Some(place) = code
                    .module
                    .levels(step.address)
                    .into_iter()
                    .rfind(|it| !it.is_library)
                    .and_then(|it| it.place)
                {
                    (body["location"], body["line"]) =
                        (source(&place), (place.line - 1 + first_line).into());
                }
                body
            }
            None => {
                let (edge, past) = if index < 0 {
                    (function.range.start, index)
                } else {
                    (function.range.end, index - steps.len() as i64)
                };
                json!({"address": format!("{:#x}", code.absolute(edge).wrapping_add_signed(past.wrapping_mul(4))), "instruction": "", "presentationHint": "invalid"})
            }
        };
        Ok(
            json!({"instructions": Vec::from_iter((0..window.most() as i64).map(|it| row(first.saturating_add(it))))}),
        )
    }
}
