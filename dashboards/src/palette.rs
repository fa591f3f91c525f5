//! A fixed colour for each word of a label. Grafana's own choice by name gave `completed` and `failed` one green.

use plegwatch_engine::{Kind, Layer, PodStage, Reason};

use crate::{
    Colour::{self, Green, Grey, Rgb},
    promql::OTHER,
};

/// None is green, which would say that all is well. Neighbours differ most, since related words follow each other.
const APART: [u32; 20] = [
    0xF2495C, 0xFF9830, 0xB877D9, 0xFADE2A, 0xFF5FD2, 0x8F3BB8, 0xFFB3C7, 0x3274D9, 0x6ED0E0, 0xA0522D, 0xC0D8FF,
    0xC4162A, 0xB5A300, 0xFFCB7D, 0x6A5ACD, 0x0B7A99, 0xE05A00, 0x9C2F6B, 0xD9B8A0, 0x8AB8FF,
];

const OF_OTHERS: (&str, Colour) = (OTHER, Rgb(0xD8D9DA));

pub type Palette = Vec<(&'static str, Colour)>;

fn apart(words: impl IntoIterator<Item = &'static str>) -> Palette {
    words.into_iter().zip(APART.into_iter().map(Rgb).cycle()).collect()
}

pub fn kinds() -> Palette {
    apart(Kind::ALL.iter().map(|kind| kind.as_str()))
}

pub fn calls() -> Palette {
    apart([
        "relist",
        "list call",
        "status call",
        "create call",
        "start call",
        "stop call",
        "remove call",
        "update call",
        "exec call",
    ])
}

pub fn layers() -> Palette {
    let colours = [0x6ED0E0, 0xFADE2A, 0xB877D9].map(Rgb);
    Layer::ABOVE_KERNEL.iter().map(|layer| layer.as_str()).zip(colours).collect()
}

pub fn stages() -> Palette {
    apart(PodStage::ALL.iter().filter(|stage| !stage.is_rest()).map(|stage| stage.as_str()))
        .into_iter()
        .chain([OF_OTHERS])
        .collect()
}

pub fn reasons() -> Palette {
    let (ordinary, others): (Vec<_>, Vec<_>) = Reason::ALL.iter().partition(|reason| reason.is_ordinary());
    let calm = ordinary.into_iter().map(Reason::as_str).zip([Green, Rgb(0x4F5B6B), Grey]);
    calm.chain(apart(others.into_iter().map(Reason::as_str))).chain([OF_OTHERS]).collect()
}
