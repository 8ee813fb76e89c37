//! One tree of all monitors' stacks, by function and line, with inlined functions as frames.

use hetscope_trace::definition::{KERNEL_MODULE, Place, SourceFrame, StackId, TRUNCATED_MODULE};
use hetscope_trace::read::{Definitions, Trace};
use hetscope_trace::runtime;
use rustc_hash::FxHashMap;

use crate::report::Location;
use crate::sites::{self, bare_name};

/// Well above what the sampler keeps, with inlined functions. Deeper frames count for their callers.
const MAX_DEPTH: u32 = 2000;
/// The agent's own time shows as this, in the kernel too. As a caller it is left out.
const AGENT: &str = "[hetscope]";

/// An index into [`Code::nodes`]. The first is the empty stack.
pub type NodeIndex = u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// For code with no symbol, its library in brackets.
    pub name: String,
    pub library: Option<String>,
}

/// A line of a function, or the whole function where lines are unknown.
pub struct Line {
    pub function: u32,
    pub location: Location,
    pub is_users: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Node {
    pub caller: NodeIndex,
    pub line: u32,
    /// The innermost line of the stack that is the user's own, or failing that its own.
    pub users_line: u32,
    depth: u32,
    /// Whether no caller has the same function, and none the same line.
    pub is_first: [bool; 2],
}

#[derive(Default)]
pub struct Code {
    pub functions: Vec<Function>,
    pub lines: Vec<Line>,
    /// Each comes after its caller.
    pub nodes: Vec<Node>,
    /// For each monitor.
    stacks: Vec<FxHashMap<StackId, NodeIndex>>,
}

#[derive(Default)]
struct Builder {
    code: Code,
    functions: FxHashMap<Function, u32>,
    lines: FxHashMap<(u32, Option<String>, Option<u32>), u32>,
    nodes: FxHashMap<(NodeIndex, u32), NodeIndex>,
}

impl Code {
    pub fn new(trace: &Trace) -> Code {
        let mut builder = Builder::default();
        builder.line("[unknown]", Location::default(), false);
        builder.code.nodes.push(Node { is_first: [true; 2], ..Node::default() });
        for monitor in &trace.monitors {
            let (mut lines, mut nodes) = (FxHashMap::default(), FxHashMap::default());
            for (&id, stack) in &monitor.definitions.stacks {
                let lines: &Vec<u32> = (lines.entry(stack.place))
                    .or_insert_with(|| builder.lines_at(&monitor.definitions, stack.place));
                let caller = nodes.get(&stack.caller).copied().unwrap_or(0);
                nodes
                    .insert(id, lines.iter().rfold(caller, |node, &line| builder.node(node, line)));
            }
            builder.code.stacks.push(nodes);
        }
        builder.code
    }

    pub fn node(&self, monitor: usize, stack: StackId) -> NodeIndex {
        self.stacks[monitor].get(&stack).copied().unwrap_or(0)
    }

    pub fn line(&self, node: NodeIndex) -> &Line {
        &self.lines[self.nodes[node as usize].line as usize]
    }

    pub fn name(&self, line: &Line) -> &str {
        &self.functions[line.function as usize].name
    }

    /// Innermost first. It is never empty.
    pub fn stack(&self, node: NodeIndex) -> impl Iterator<Item = &Line> {
        let caller =
            |&node: &NodeIndex| Some(self.nodes[node as usize].caller).filter(|&it| it != 0);
        std::iter::successors(Some(node), caller).map(|node| self.line(node))
    }
}

impl Builder {
    /// Innermost first.
    fn lines_at(&mut self, definitions: &Definitions, place: Place) -> Vec<u32> {
        let path = definitions.modules.get(&place.module).map_or(&b"[unknown]"[..], |it| &it.path);
        let short = String::from_utf8_lossy(runtime::file_name(path));
        if runtime::is_agent(path) || path.starts_with(b"[") {
            let name = if runtime::is_agent(path) { AGENT } else { &short };
            return vec![self.line(name, Location::default(), false)];
        }
        let (nameless, unnamed) = ([SourceFrame::default()], format!("[{short}]"));
        let frames = definitions.names.get(&place).filter(|frames| !frames.is_empty());
        let line = |frame: &SourceFrame| {
            let is_users = !runtime::is_runtime_library(path) && !sites::is_standard(frame);
            let mut location = sites::locate(&place, frame, Some(path));
            if frame.function.is_none() && frame.line.is_none() {
                location.site = Some(short.to_string());
            }
            self.line(frame.function.as_deref().map_or(&unnamed, bare_name), location, is_users)
        };
        frames.map_or(&nameless[..], Vec::as_slice).iter().map(line).collect()
    }

    fn line(&mut self, name: &str, location: Location, is_users: bool) -> u32 {
        let Code { functions, lines, .. } = &mut self.code;
        let function = Function { name: name.into(), library: location.library.clone() };
        let function = *self.functions.entry(function).or_insert_with_key(|function| {
            functions.push(function.clone());
            functions.len() as u32 - 1
        });
        *self.lines.entry((function, location.file.clone(), location.line)).or_insert_with(|| {
            lines.push(Line { function, location, is_users });
            lines.len() as u32 - 1
        })
    }

    fn node(&mut self, mut caller: NodeIndex, line: u32) -> NodeIndex {
        let code = &mut self.code;
        if code.name(code.line(caller)) == AGENT {
            let (above, callee) = (code.nodes[caller as usize].caller, &code.lines[line as usize]);
            // Its slow paths run on stacks of their own, which lead back to no caller.
            let is_on_own_stack = code.name(code.line(above)).as_bytes() == TRUNCATED_MODULE;
            if code.name(callee).as_bytes() == KERNEL_MODULE
                || (is_on_own_stack && !callee.is_users)
            {
                return caller;
            }
            caller = above;
        }
        let above = code.nodes[caller as usize];
        if above.depth >= MAX_DEPTH {
            return caller;
        }
        *self.nodes.entry((caller, line)).or_insert_with(|| {
            let own = &code.lines[line as usize];
            let callers = || code.stack(caller).filter(|_| caller != 0);
            let is_first = [
                !callers().any(|other| other.function == own.function),
                !callers().any(|other| std::ptr::eq(other, own)),
            ];
            let inherits = !own.is_users && code.lines[above.users_line as usize].is_users;
            let users_line = if inherits { above.users_line } else { line };
            code.nodes.push(Node { caller, line, users_line, depth: above.depth + 1, is_first });
            code.nodes.len() as NodeIndex - 1
        })
    }
}
