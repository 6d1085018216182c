//! The least that a gateway can do, for the benchmark: relay a server's lines, and find each `://`.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

fn main() -> io::Result<()> {
    let mut words = std::env::args_os().skip(1);
    let program = words.next().ok_or(io::ErrorKind::InvalidInput)?;
    let mut server = Command::new(program).args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (requests, replies) = server.stdin.take().zip(server.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    // As `wrap` does. With narrower pipes this would be the slower of the two.
    #[cfg(target_os = "linux")]
    for pipe in [std::os::fd::AsFd::as_fd(&replies), std::os::fd::AsFd::as_fd(&io::stdout())] {
        rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20)?;
    }
    std::thread::spawn(|| relay(io::stdin(), requests));
    relay(replies, io::stdout())?;
    server.wait().map(drop)
}

fn relay(from: impl io::Read, mut to: impl Write) -> io::Result<()> {
    let (mut from, mut line) = (BufReader::with_capacity(1 << 20, from), Vec::new());
    while from.read_until(b'\n', &mut line)? > 0 {
        std::hint::black_box(memchr::memmem::find_iter(&line, b"://").count());
        to.write_all(&line)?;
        line.clear();
    }
    Ok(())
}
