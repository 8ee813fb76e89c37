//! Neighbourhood collectives, which wait as a message to and from each neighbour would.

use hetscope_trace::event::{Act, Message, Note};
use hetscope_trace::role::NEIGHBOURS;

use super::collectives::Form;
use super::comms::{self, Comm};
use super::library::{Query, library};
use super::messages::{failed, new_request};
use crate::call::{Call, Parameters, Returned, int};

/// Those that a member receives from, and those that it sends to.
pub type Neighbours = [Vec<i32>; 2];

#[inline(always)]
pub unsafe fn neighbourly(call: Call<impl Parameters>, form: Form, comm: usize) -> usize {
    // SAFETY: the line has given the call's parameters.
    unsafe { record(call.make([comms::id(comm)]), form, comm) }
}

#[inline(never)]
unsafe fn record(returned: Returned, form: Form, handle: usize) -> usize {
    let error = int(returned.result);
    // SAFETY: the call has accepted the handle, and stored any request.
    unsafe {
        let Some(comm) =
            (error == 0 && returned.is_recorded()).then(|| comms::known(handle)).flatten()
        else {
            return failed(returned, &[comms::id(handle), 0, error]);
        };
        let (request, [sources, targets]) =
            (new_request(form.request()), comm.neighbours(|| ask(handle, comm)));
        let (send, receive) = match form {
            Form::Persistent(..) => (Act::PrepareSend, Act::PrepareReceive),
            _ => (Act::Send, Act::Receive),
        };
        let ends = targets
            .iter()
            .map(|&peer| (send, peer))
            .chain(sources.iter().map(|&peer| (receive, peer)));
        let notes = ends.map(|(act, peer)| {
            Note::Message(Message {
                act,
                request,
                comm: comm.id() as u32,
                peer: peer.into(),
                tag: NEIGHBOURS,
                bytes: 0,
            })
        });
        returned.record_with(&[comm.id(), request], notes)
    }
}

/// # Safety
/// The communicator is valid, and has a topology.
unsafe fn ask(handle: usize, comm: &Comm) -> Neighbours {
    const DISTRIBUTED_GRAPH: i32 = 3;

    let library = library();
    let at = |values: &mut [i32]| values.as_mut_ptr() as usize;
    let [mut kind, mut ins, mut outs, mut weighted] = [[0]; 4];
    // SAFETY: each query gets room for its results.
    let mut found = unsafe {
        library.ask(Query::Topology, [handle, at(&mut kind)]);
        if kind == [DISTRIBUTED_GRAPH] {
            library.ask(
                Query::DegreesOfGraph,
                [handle, at(&mut ins), at(&mut outs), at(&mut weighted)],
            );
            let [ins, outs] = [ins, outs].map(|[count]| count.max(0) as usize);
            let [mut sources, mut targets, mut weights] =
                [ins, outs, ins + outs].map(|count| vec![-1; count + 1]);
            let (from, to) = (at(&mut sources), at(&mut targets));
            library.ask(
                Query::EdgesOfGraph,
                [handle, ins, from, at(&mut weights), outs, to, at(&mut weights)],
            );
            [sources, targets]
        } else if kind == [library.abi.grid] {
            library.ask(Query::Dimensions, [handle, at(&mut ins)]);
            let mut all = vec![-1; 2 * ins[0].max(0) as usize];
            for (axis, pair) in all.chunks_mut(2).enumerate() {
                library.ask(Query::Shift, [handle, axis, 1, at(pair), at(&mut pair[1..])]);
            }
            [all.clone(), all]
        } else {
            library.ask(Query::Degree, [handle, comm.rank(), at(&mut ins)]);
            let mut all = vec![-1; ins[0].max(0) as usize + 1];
            library.ask(Query::Edges, [handle, comm.rank(), all.len() - 1, at(&mut all)]);
            [all.clone(), all]
        }
    };
    found.iter_mut().for_each(|peers| peers.retain(|&peer| peer >= 0));
    found
}
