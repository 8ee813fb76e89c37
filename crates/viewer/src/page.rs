//! The HTML document around the page's bundle.

use std::io;

const SCRIPT: &str = include_str!("../assets/app.js");
const STYLE: &str = include_str!("../assets/app.css");
/// The bundle holds Preact, whose licence asks for this.
const NOTICE: &str = include_str!("../assets/notice.txt");

/// 128 bits that nobody can guess, as text.
pub fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// With `data`, which is JSON, the page takes its answers from that and can reach no server.
pub fn document(data: Option<&str>) -> io::Result<String> {
    let (nonce, connect) = (secret()?, if data.is_some() { "'none'" } else { "'self'" });
    // In JSON this sign occurs only within strings, where it can be spelt so as to end nothing.
    let data = data.map_or(String::new(), |json| {
        format!(
            "<script type=\"application/json\" id=\"data\">{}</script>",
            json.replace('<', "\\u003c")
        )
    });
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; connect-src {connect}; base-uri 'none'; form-action 'none'">
<link rel="icon" href="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath d='M1 2h9v3H1z' fill='%230072b2'/%3E%3Cpath d='M4 6.5h11v3H4z' fill='%23d55e00'/%3E%3Cpath d='M2 11h7v3H2z' fill='%23009e73'/%3E%3C/svg%3E">
<title>hetscope</title>
<style nonce="{nonce}">{STYLE}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<div id="app"></div>
{data}
<script nonce="{nonce}">{SCRIPT}</script>
<!--
{NOTICE}-->
</body>
</html>
"#
    ))
}
