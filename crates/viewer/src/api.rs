//! The routes under `/api`. Only `/report` is public; those under `/page` change with the page.

use std::ops::Range;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use serde::{Deserialize, Serialize};

use crate::extras::{Extras, Reports};
use crate::jobs::Progress;
use crate::kernels::Kernels;
use crate::layout::Layout;
use crate::session::{Session, WHOLE_RUN};
use crate::timeline::{Position, Rows, Screen, Search};
use crate::{answers, frames, matrix, query, source};

type Sessions = Arc<[Arc<Session>]>;

/// Above any screen.
const MAX_PIXELS: u32 = 16_384;
const MAX_ROWS: usize = 512;

/// Each route takes those that it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Question {
    trace: usize,
    kernel: usize,
    frame: u64,
    from: Option<u64>,
    to: Option<u64>,
    width: u32,
    rows: usize,
    /// Numbers separated by commas.
    tracks: String,
    counters: String,
    lanes: String,
    file: String,
    text: String,
    track: usize,
    time: u64,
    depth: u16,
    near: u64,
    backwards: bool,
    on_track: bool,
}

enum Refusal {
    Working(Progress),
    Bad(&'static str),
    Missing(&'static str),
}

impl From<Progress> for Refusal {
    fn from(progress: Progress) -> Refusal {
        Refusal::Working(progress)
    }
}

type Reply = Result<Response, Refusal>;

fn json(value: &impl Serialize) -> Reply {
    Ok(match serde_json::to_vec(value) {
        Ok(bytes) => ([(header::CONTENT_TYPE, "application/json")], bytes).into_response(),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()).into_response(),
    })
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Refusal::Working(progress) => (StatusCode::ACCEPTED, json(&progress)).into_response(),
            Refusal::Bad(why) => (StatusCode::BAD_REQUEST, why).into_response(),
            Refusal::Missing(why) => (StatusCode::NOT_FOUND, why).into_response(),
        }
    }
}

impl Question {
    fn window(&self) -> Result<Range<u64>, Refusal> {
        let window = self.from.unwrap_or(WHOLE_RUN.start)..self.to.unwrap_or(WHOLE_RUN.end);
        (!window.is_empty()).then_some(window).ok_or(Refusal::Bad("`to` must be after `from`"))
    }

    fn screen(&self) -> Result<Screen, Refusal> {
        match self.width {
            1..=MAX_PIXELS => Ok(Screen { window: self.window()?, width: self.width }),
            _ => Err(Refusal::Bad("`width` must be from 1 to 16384")),
        }
    }

    fn position(&self, session: &Session) -> Result<Position, Refusal> {
        let position = Position { time: self.time, track: self.track, depth: self.depth };
        (self.track < session.tracks.all.len())
            .then_some(position)
            .ok_or(Refusal::Missing("no such track"))
    }
}

fn numbers(list: &str, count: usize) -> Result<Vec<usize>, Refusal> {
    let number = |word: &str| word.parse().ok().filter(|&number| number < count);
    let numbers: Option<Vec<_>> = list.split_terminator(',').map(number).collect();
    numbers
        .filter(|all| all.len() <= MAX_ROWS)
        .ok_or(Refusal::Bad("give up to 512 rows that the trace has"))
}

/// Answers away from the thread that serves, since it reads files.
fn on_all<S: Clone + Send + Sync + 'static>(
    answer: impl Fn(&S, &Question) -> Reply + Copy + Send + Sync + 'static,
) -> MethodRouter<S> {
    get(move |State(state): State<S>, Query(question): Query<Question>| async move {
        match tokio::task::spawn_blocking(move || answer(&state, &question)).await {
            Ok(reply) => reply.into_response(),
            Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()).into_response(),
        }
    })
}

fn on_one(answer: fn(&Session, &Question) -> Reply) -> MethodRouter<Sessions> {
    on_all(move |sessions: &Sessions, question| {
        answer(sessions.get(question.trace).ok_or(Refusal::Missing("no such trace"))?, question)
    })
}

pub fn routes(sessions: Vec<Arc<Session>>) -> Router {
    Router::new()
        .route("/report", on_one(|session, q| json(&*session.report(q.window()?)?)))
        .route(
            "/page/status",
            on_all(|all: &Sessions, _| json(&Vec::from_iter(all.iter().map(|s| s.status())))),
        )
        .route("/page/layout", on_one(|s, _| json(&Layout::new(&s.timeline(&s.trace())))))
        .route("/page/answers", on_one(first_page))
        .route("/page/profile", on_one(|s, q| json(&answers::profile(&*s.excerpt(q.window()?)?))))
        .route("/page/flames", on_one(|s, q| json(&answers::flames(&*s.excerpt(q.window()?)?))))
        .route("/page/cpu", on_one(|s, q| json(&answers::cpu(&*s.excerpt(q.window()?)?))))
        .route("/page/power", on_one(|s, q| json(&answers::power(&*s.excerpt(q.window()?)?))))
        .route("/page/devices", on_one(|s, q| json(&answers::devices(&*s.report(q.window()?)?))))
        .route("/page/frames", on_one(|s, q| json(&frames::of(&*s.report(q.window()?)?))))
        .route("/page/frame", on_one(|s, q| json(&frames::one(s, &*s.report(WHOLE_RUN)?, q.frame))))
        .route("/page/matrix", on_one(|s, q| json(&matrix::of(&s.excerpt(q.window()?)?.messages))))
        .route("/page/source", on_one(source_file))
        .route("/page/tables", on_all(|_: &Sessions, _| json(&query::schema())))
        .route("/page/sql", post(sql))
        .route("/page/diff", on_all(diff))
        .route("/page/tile", on_one(tile))
        .route("/page/heat", on_one(heat))
        .route("/page/call", on_one(call))
        .route("/page/find", on_one(find))
        .with_state(sessions.into())
}

pub fn extra_routes(extras: Extras) -> Router {
    let (code, reports) = extras.split();
    let one = |all: &Arc<Kernels>, question: &Question| {
        json(&all.shown(question.kernel).ok_or(Refusal::Missing("no such kernel"))?)
    };
    Router::new()
        .route("/page/kernels", on_all(|all: &Arc<Kernels>, _| json(&all.rows())))
        .route("/page/kernel", on_all(one))
        .with_state(Arc::new(Kernels::new(code)))
        .route(
            "/page/reports",
            on_all(|all: &Arc<Reports>, _| json(&**all)).with_state(Arc::new(reports)),
        )
}

async fn sql(
    State(sessions): State<Sessions>,
    Query(question): Query<Question>,
    text: String,
) -> Response {
    let Some(session) = sessions.get(question.trace).cloned() else {
        return Refusal::Missing("no such trace").into_response();
    };
    let interest = query::Interest::default();
    let cancel = interest.0.clone();
    let work = move || query::run(&session.tables()?, &text, cancel).map_err(|it| it.to_string());
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(rows)) => json(&rows).into_response(),
        Ok(Err(problem)) => json(&serde_json::json!({"problem": problem})).into_response(),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()).into_response(),
    }
}

fn first_page(session: &Session, question: &Question) -> Reply {
    let window = question.window()?;
    match (session.report(window.clone()), &session.cached_answers) {
        (Err(_), Some(cached)) if window == WHOLE_RUN => json(cached),
        (report, _) => json(&answers::of(&*report?)),
    }
}

fn source_file(session: &Session, question: &Question) -> Reply {
    let trace = session.trace();
    match source::named(&trace).contains(question.file.as_str()) {
        true => json(&source::read(&trace, &question.file, |_| true)),
        false => Err(Refusal::Missing("the trace names no such source file")),
    }
}

fn diff(sessions: &Sessions, question: &Question) -> Reply {
    let [before, after] = &sessions[..] else {
        return Err(Refusal::Missing("give `hetscope view` two traces to compare them"));
    };
    let window = question.window()?;
    let (before, after) = (before.report(window.clone()), after.report(window));
    json(&answers::diff(&*before?, &*after?))
}

fn tile(session: &Session, question: &Question) -> Reply {
    let tracks = numbers(&question.tracks, session.tracks.all.len())?;
    let counters = numbers(&question.counters, session.tracks.counters.len())?;
    let lanes = numbers(&question.lanes, session.sites.samples.threads().len())?;
    let rows = Rows { tracks: &tracks, counters: &counters, lanes: &lanes };
    json(&session.timeline(&session.trace()).tile(&question.screen()?, rows))
}

fn heat(session: &Session, question: &Question) -> Reply {
    let rows = question.rows.clamp(1, MAX_ROWS);
    json(&session.timeline(&session.trace()).heat(&question.screen()?, rows))
}

fn call(session: &Session, question: &Question) -> Reply {
    json(&session.timeline(&session.trace()).call(question.position(session)?, question.near))
}

fn find(session: &Session, question: &Question) -> Reply {
    let Question { text, backwards, on_track, .. } = question;
    let search = Search { text, backwards: *backwards, on_track: *on_track };
    json(&session.timeline(&session.trace()).find(question.position(session)?, &search))
}
