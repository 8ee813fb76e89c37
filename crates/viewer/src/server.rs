//! Listens on this machine, and lets in only the user who was given the token.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::session::{Session, TracePath};
use crate::{Extras, ViewError, api, jobs, page};

/// Tried first, so that a tunnel can be set up before the viewer is started.
const USUAL_PORT: u16 = 7353;

pub struct Server {
    listener: TcpListener,
    port: u16,
    keys: Arc<Keys>,
    sessions: Vec<Arc<Session>>,
    extras: Extras,
}

struct Keys {
    token: String,
    /// It is good for one visit. Other users can read a browser's command line.
    ticket: Mutex<Option<String>>,
}

impl Server {
    pub fn new(
        traces: &[TracePath],
        extras: Extras,
        port: Option<u16>,
    ) -> Result<Server, ViewError> {
        let bind = |port| {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                .map_err(|cause| ViewError::Listen { port, cause })
        };
        let listener = port.map_or_else(|| bind(USUAL_PORT).or_else(|_| bind(0)), bind)?;
        let sessions = traces.iter().map(|trace| Session::open(trace).map(Arc::new));
        let sessions: Vec<_> = sessions.collect::<Result<_, _>>()?;
        sessions.iter().try_for_each(Session::start)?;
        let keys = Arc::new(Keys { token: page::secret()?, ticket: Mutex::new(None) });
        Ok(Server { port: listener.local_addr()?.port(), listener, keys, sessions, extras })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.keys.token)
    }

    /// An address that leads to [`Server::url`] once.
    pub fn ticket(&self) -> Result<String, ViewError> {
        let ticket = page::secret()?;
        let url = format!("http://127.0.0.1:{}/open/{ticket}", self.port);
        *jobs::lock(&self.keys.ticket) = Some(ticket);
        Ok(url)
    }

    pub fn run(self) -> Result<(), ViewError> {
        let document = Html(page::document(None)?);
        let routes = Router::new()
            .route("/", get(async move || document))
            .nest("/api", api::routes(self.sessions).merge(api::extra_routes(self.extras)))
            .layer(middleware::from_fn_with_state(self.keys.clone(), check_token))
            .route("/open/{ticket}", get(redeem).with_state(self.keys))
            .layer(middleware::from_fn(check_host));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        self.listener.set_nonblocking(true)?;
        let serve = async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            let quick = |stream: &mut tokio::net::TcpStream| drop(stream.set_nodelay(true));
            axum::serve(axum::serve::ListenerExt::tap_io(listener, quick), routes).await
        };
        Ok(runtime.block_on(serve)?)
    }
}

fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Another site's name may resolve to this machine. Any port will do, as a tunnel has its own.
async fn check_host(request: Request, next: Next) -> Response {
    let host = text(request.headers(), header::HOST).unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = name.map_or(host, |(name, _)| name);
    let mut response = match ["127.0.0.1", "localhost", "[::1]"]
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name))
    {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "hetscope answers only at 127.0.0.1 or localhost.\n")
            .into_response(),
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn check_token(State(keys): State<Arc<Keys>>, request: Request, next: Next) -> Response {
    #[derive(Deserialize)]
    struct Given {
        token: String,
    }

    let in_query = Query::<Given>::try_from_uri(request.uri()).ok();
    let bearer =
        text(request.headers(), header::AUTHORIZATION).and_then(|t| t.strip_prefix("Bearer "));
    let given = bearer.or(in_query.as_ref().map(|given| given.token.as_str()));
    if given.is_some_and(|given| is_same(given, &keys.token)) {
        return next.run(request).await;
    }
    let advice =
        "The token is missing or wrong. Open the whole address that `hetscope view` printed.\n";
    (StatusCode::FORBIDDEN, advice).into_response()
}

async fn redeem(State(keys): State<Arc<Keys>>, Path(given): Path<String>) -> Response {
    match jobs::lock(&keys.ticket).take_if(|ticket| is_same(&given, ticket)) {
        Some(_) => Redirect::to(&format!("/?token={}", keys.token)).into_response(),
        None => {
            let advice = "This link is used up. Open the address that `hetscope view` printed.\n";
            (StatusCode::FORBIDDEN, advice).into_response()
        }
    }
}
