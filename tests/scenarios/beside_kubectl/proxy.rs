//! A proxy for CONNECT and SOCKS 5, which notes where it is asked to go and always goes to the API server.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use testbed::Node;

const SOCKS: u8 = 5;

/// Serves while `work` runs, and returns what it was asked for meanwhile.
pub fn during<T: Send>(
    listener: &TcpListener,
    node: &Node,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<(T, BTreeSet<String>)> {
    listener.set_nonblocking(true)?;
    let asked = Mutex::new(BTreeSet::new());
    let outcome = thread::scope(|scope| {
        let (work, asked) = (scope.spawn(work), &asked);
        while !work.is_finished() {
            match listener.accept() {
                Ok((client, _)) => drop(scope.spawn(move || serve(&client, node, asked))),
                Err(_) => thread::sleep(Duration::from_millis(5)),
            }
        }
        work.join().map_err(|_| anyhow!("the client panicked"))?
    });
    Ok((outcome?, asked.into_inner()?))
}

fn serve(mut client: &TcpStream, node: &Node, asked: &Mutex<BTreeSet<String>>) -> Result<()> {
    let mut reader = BufReader::new(client);
    let request = if reader.fill_buf()?.first() == Some(&SOCKS) { socks(&mut reader) } else { connect(&mut reader) }?;
    asked.lock().map_err(|_| anyhow!("a connection panicked"))?.insert(request);
    let server = node.connect(443)?;
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &server, &mut client));
        _ = io::copy(&mut reader, &mut &server);
        Ok(server.shutdown(Shutdown::Both)?)
    })
}

fn connect(client: &mut BufReader<&TcpStream>) -> Result<String> {
    let head: Vec<_> = client.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut request = head.first().context("no request")?.replace(" HTTP/1.1", "");
    if let Some(login) = head.iter().find_map(|line| line.strip_prefix("Proxy-Authorization: Basic ")) {
        request += &format!(" as {}", String::from_utf8(STANDARD.decode(login)?)?);
    }
    client.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(request)
}

/// RFC 1928, with the password of RFC 1929.
fn socks(client: &mut BufReader<&TcpStream>) -> Result<String> {
    const PASSWORD: u8 = 2;
    let mut login = String::new();
    fixed::<1>(client)?;
    if counted(client)?.as_bytes().contains(&PASSWORD) {
        client.get_mut().write_all(&[SOCKS, PASSWORD])?;
        fixed::<1>(client)?;
        login = format!(" as {}:{}", counted(client)?, counted(client)?);
        client.get_mut().write_all(&[1, 0])?;
    } else {
        client.get_mut().write_all(&[SOCKS, 0])?;
    }
    ensure!(fixed(client)? == [SOCKS, 1, 0, 3], "only a connection to a name is served");
    let request = format!("SOCKS {}:{}{login}", counted(client)?, u16::from_be_bytes(fixed(client)?));
    client.get_mut().write_all(&[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(request)
}

fn fixed<const N: usize>(client: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn counted(client: &mut impl Read) -> Result<String> {
    let [length] = fixed(client)?;
    Ok(io::read_to_string(client.take(length.into()))?)
}
