#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0} is not supported; gfx900, 902, 906, 908, 90a, 94x, 95x, 10xx, 11xx and 120x are")]
    UnknownGpu(String),
    #[error(
        "no such GPU: it takes 1 to 8 dies (1 after gfx9), up to 64 shader engines shared evenly \
         among them, 1 to 4 arrays in each, and up to 4,096 compute units, at least one an engine"
    )]
    Topology,
    #[error("this GPU has no block of counters with the number {0}")]
    UnknownBlock(u32),
    #[error("{block} has no instance {instance}; count from 0 to {}", count - 1)]
    UnknownInstance { block: &'static str, instance: u32, count: u32 },
    #[error("{block} counts at most {most} events at a time; split them into passes")]
    TooManyEvents { block: &'static str, most: usize },
    #[error("{0} cannot accumulate on this GPU; only SQ can, from gfx908 to gfx11")]
    NoAccumulation(&'static str),
    #[error("there is nothing to count; give at least one event")]
    NoEvents,
    #[error("the traced compute unit is {0}; give one from 0 to 15")]
    TracedUnit(u32),
    #[error("the trace's buffer must give each traced shader engine from 128 KiB to under {0} MiB")]
    BufferSize(u64),
    #[error("a thread trace holds at most 8 counters")]
    TooManyTraceCounters,
    #[error("a trace with several buffers takes one shader engine; set one bit of the mask")]
    SeveralEngines,
    #[error("gfx10 and gfx11 cannot swap a trace's buffers; use one buffer")]
    NoSwapping,
    #[error("shader engine {0} swaps no buffers; trace it alone, with at least two")]
    NotSwapped(u32),
    #[error("counters are streamed only on gfx9; read them with packets instead")]
    NoStreaming,
    #[error("{0} cannot be streamed; read it with packets instead")]
    NotStreamed(&'static str),
    #[error("these counters do not fit in one sample of a stream; stream fewer")]
    SampleTooLarge,
    #[error("the interval between samples is {0} cycles; give one from 1 to 65,535")]
    Interval(u64),
    #[error("the stream's description is damaged, or the data ends inside a sample")]
    BadStream,
}
