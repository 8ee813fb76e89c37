//! A process's lists, and all in them but waves.

use hetscope_dbgapi::{
    AgentId, CodeObjectId, DispatchId, Error, Process, QueueId, Result, WorkgroupId, exception,
};
use hetscope_kfd::ioctl::{AQL_QUEUE, COPY_QUEUE, LINK_COPY_QUEUE, PM4_QUEUE};

use crate::client::{Answer, Out, copy, given, put, put_list, queries};
use crate::handles;
use crate::library::{with_owner, with_some};

fn list(
    process: u64,
    count: Out<usize>,
    list: Out<usize>,
    changed: Out<u32>,
    kind: usize,
    find: fn(&mut Process) -> Result<Vec<u64>>,
) -> Result {
    with_some(process, |mut all| {
        let (count, list) = (given(count)?, given(list)?);
        let found = all.iter_mut().map(|it| find(&mut it.process)).collect::<Result<Vec<_>>>()?;
        let has_changed = all.iter().zip(&found).any(|(it, found)| it.lists[kind] != *found);
        if !has_changed && changed.is_some() {
            return put(Some(count), 0).and(put(Some(list), 0)).and(put(changed, 0));
        }
        put_list(Some(count), Some(list), found.concat())?;
        if put(changed, 1).is_ok() {
            all.into_iter().zip(found).for_each(|(it, found)| it.lists[kind] = found);
        }
        Ok(())
    })
}

macro_rules! lists {
    ($($kind:literal $name:ident |$process:ident| $ids:expr;)*) => {crate::exports! {$(
        fn $name(process: u64, count: Out<usize>, out: Out<usize>, changed: Out<u32>) {
            list(process, count, out, changed, $kind, |$process| Ok($ids.into_iter().map(|it| it.0).collect()))
        }
    )*}};
}

lists! {
    0 amd_dbgapi_process_code_object_list |it| it.code_objects().map(|it| it.0);
    1 amd_dbgapi_process_agent_list |it| it.agents().map(|it| it.0);
    2 amd_dbgapi_process_queue_list |it| it.list_queues()?;
    3 amd_dbgapi_process_dispatch_list |it| it.list_dispatches()?;
    4 amd_dbgapi_process_workgroup_list |it| it.list_workgroups()?;
    5 amd_dbgapi_process_wave_list |it| it.list_waves()?;
}

/// All that is in a queue has queries for that queue, its agent, process and architecture, in this order.
pub fn owner(process: &Process, id: QueueId, index: u32, answer: Answer) -> Result {
    let queue = process.queue(id)?;
    answer.is([id.0, queue.agent.0, process.id.0, handles::of_architecture(queue.architecture)]
        [index as usize])
}

/// The interface has those of packets one bit higher than the driver, and that of preemption at the top.
fn exceptions(raised: u64) -> u32 {
    (raised & exception::OF_WAVES
        | (raised & exception::OF_PACKETS) << 1
        | (raised & exception::PREEMPTION) << 2) as u32
}

queries! {
    fn amd_dbgapi_code_object_get_info(handle, query, answer) {
        let id = CodeObjectId(handle);
        with_owner(Error::NoCodeObject, |it| it.code_object(id).is_ok(), |process| match query {
            1 => answer.is(process.id.0),
            2 => answer.text(&process.code_object(id)?.uri),
            3 => answer.is(process.code_object(id)?.load),
            _ => Err(Error::Argument),
        })
    }

    fn amd_dbgapi_agent_get_info(handle, query, answer) {
        with_owner(Error::NoAgent, |it| it.agent(AgentId(handle)).is_ok(), |process| {
            let it = process.agent(AgentId(handle))?;
            match query {
                1 => answer.is(process.id.0),
                2 => answer.text(&it.name()),
                3 => answer.with(|| it.architecture.map(handles::of_architecture).ok_or(Error::NotAvailable)),
                4 => answer.is(2 - u32::from(it.is_supported())),
                // The driver does not tell a debugger of a domain beside the first.
                5 => answer.is(0_u16),
                6 => answer.is(it.device.location as u16),
                7 => answer.is(it.device.vendor),
                8 => answer.is(it.device.device),
                9 => answer.wide(it.device.simds),
                10 => answer.wide(it.device.waves_per_simd),
                11 => answer.wide(it.device.gpu),
                _ => Err(Error::Argument),
            }
        })
    }

    fn amd_dbgapi_queue_get_info(handle, query, answer) {
        const TYPES: [(u32, u32); 4] = [(AQL_QUEUE, 1), (PM4_QUEUE, 0x101), (COPY_QUEUE, 0x201), (LINK_COPY_QUEUE, 0x202)];

        with_owner(Error::NoQueue, |it| it.queue(QueueId(handle)).is_ok(), |process| {
            let it = process.queue(QueueId(handle))?;
            match query {
                1..=3 => owner(process, QueueId(handle), query, answer),
                4 => answer.is(TYPES.iter().find(|known| known.0 == it.about.kind).map_or(0, |it| it.1)),
                5 => answer.is(1 + u32::from(it.errors != 0)),
                6 => answer.is(exceptions(it.errors)),
                7 => answer.is(it.about.ring),
                8 => answer.wide(it.about.ring_bytes),
                9 => answer.wide(it.about.id),
                _ => Err(Error::Argument),
            }
        })
    }

    fn amd_dbgapi_dispatch_get_info(handle, query, answer) {
        with_owner(Error::NoDispatch, |it| it.dispatch(DispatchId(handle)).is_ok(), |process| {
            let it = process.dispatch(DispatchId(handle))?;
            let (packet, header) = (&it.packet, u32::from(it.packet.header));
            match query {
                1..=4 => owner(process, it.queue, query - 1, answer),
                5 => answer.is(it.packet_id),
                6 => answer.is(header >> 8 & 1),
                7 => answer.is(header >> 9 & 3),
                8 => answer.is(header >> 11 & 3),
                9 => answer.is(u32::from(packet.dimensions & 3)),
                10 => answer.is(packet.group),
                11 => answer.is(packet.grid),
                12 => answer.wide(packet.private_bytes),
                13 => answer.wide(packet.lds_bytes),
                14 => answer.is(packet.arguments),
                15 => answer.is(packet.descriptor),
                16 => answer.is(it.entry),
                17 => answer.is(packet.completion_signal),
                _ => Err(Error::Argument),
            }
        })
    }

    fn amd_dbgapi_workgroup_get_info(handle, query, answer) {
        with_owner(Error::NoWorkgroup, |it| it.workgroup(WorkgroupId(handle)).is_ok(), |process| {
            let it = process.workgroup(WorkgroupId(handle))?;
            match query {
                1 => answer.with(|| it.dispatch.map(|it| it.0).ok_or(Error::NotAvailable)),
                2..=5 => owner(process, it.queue, query - 2, answer),
                6 => answer.with(|| it.place.ok_or(Error::NotAvailable)),
                _ => Err(Error::Argument),
            }
        })
    }
}

crate::exports! {
    fn amd_dbgapi_queue_packet_list(queue: u64, read: Out<u64>, write: Out<u64>, size: Out<usize>, bytes: Out<usize>) {
        let (read, write, size) = (given(read)?, given(write)?, given(size)?);
        let packets = with_owner(Error::NoQueue, |it| it.queue(QueueId(queue)).is_ok(), |it| it.packets(QueueId(queue)))?;
        if let Some(bytes) = bytes {
            bytes.write(copy(&packets.bytes[..])?);
        }
        put(Some(read), packets.read).and(put(Some(write), packets.write)).and(put(Some(size), packets.bytes.len()))
    }
}
