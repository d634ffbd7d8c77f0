//! Free loopback ports.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use tokio::net::TcpSocket;

/// A port that the kernel gives to nobody else while this value lives, also across restarts of
/// the server that listens on it.
///
/// It is held by a socket that is bound but does not listen. Linux lets a server that sets
/// `SO_REUSEADDR`, as Go and Rust do, bind beside it. Other systems do not, so there the port is
/// merely one that was free a moment ago.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    _holder: Option<TcpSocket>,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        let holder = TcpSocket::new_v4()?;
        holder.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        holder.set_reuseaddr(true)?;
        let address = holder.local_addr()?;
        Ok(Self { address, _holder: cfg!(target_os = "linux").then_some(holder) })
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::collections::HashSet;
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_reserved_port_goes_to_its_server_and_to_nobody_else() {
        let ports: Vec<_> = (0..300).map(|_| Port::reserve().unwrap()).collect();
        let numbers: HashSet<_> = ports.iter().map(Port::number).collect();
        assert_eq!(numbers.len(), ports.len());

        for _ in 0..2000 {
            let other = TcpListener::bind("127.0.0.1:0").unwrap();
            assert!(!numbers.contains(&other.local_addr().unwrap().port()));
        }
        TcpListener::bind(ports[0].address()).unwrap();
    }
}
