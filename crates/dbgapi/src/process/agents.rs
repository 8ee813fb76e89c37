//! The GPUs.

use hetscope_kfd::debug::{self, can};

use crate::*;

pub struct Agent {
    pub device: debug::Device,
    pub architecture: Option<&'static Architecture>,
    /// Where a wave has last met a page that is missing, as long as one is stopped for that.
    pub fault_address: Option<u64>,
}

impl Agent {
    pub fn is_supported(&self) -> bool {
        const BOTH: u32 = can::DEBUG | can::DEBUG_IN_FIRMWARE;
        self.architecture.is_some() && self.device.capability & BOTH == BOTH
    }

    pub fn name(&self) -> String {
        match self.architecture {
            Some(it) => format!("AMD {}", it.target.name),
            None => format!("AMD GPU {:04x}", self.device.device),
        }
    }

    /// Of one die.
    pub(super) fn engines(&self) -> u32 {
        self.device.arrays / self.device.arrays_per_engine.max(1)
    }
}

impl Process {
    pub(super) fn find_agents(&mut self) -> Result {
        let devices = match (&self.driver, &self.core) {
            (Some(driver), _) => driver.devices()?,
            (_, Some(core)) if core.runtime.state == debug::RUNTIME_ENABLED => core.devices.clone(),
            _ => Vec::new(),
        };
        for device in devices {
            let agent = Agent {
                device,
                architecture: Architecture::of_version(device.version),
                fault_address: None,
            };
            if !agent.is_supported() {
                self.memory.client.warn(&format!(
                    "{} cannot be debugged: it, its firmware or its driver is not supported",
                    agent.name()
                ));
            }
            self.agents.insert(AgentId::new(), agent);
        }
        Ok(())
    }

    pub fn agents(&self) -> impl Iterator<Item = (AgentId, &Agent)> {
        self.agents.iter().map(|(&id, it)| (id, it))
    }

    pub fn agent(&self, id: AgentId) -> Result<&Agent> {
        self.agents.get(&id).ok_or(Error::NoAgent)
    }

    pub(super) fn supported_devices(&self) -> impl Iterator<Item = &debug::Device> {
        self.agents.values().filter(|it| it.is_supported()).map(|it| &it.device)
    }

    pub(super) fn all_can(&self, capability: u32) -> bool {
        self.supported_devices().map(|it| it.capability & capability != 0).min() == Some(true)
    }
}
