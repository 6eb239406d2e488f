//! Opens a session under the fastest schedule whose kernels pass their self-test on this driver.

use super::batches::{self, Purpose};
use super::layout::Layout;
use super::self_test;
use super::session::{Product, Session};
use crate::backend::device::runtime::{Gpu, TEXTURE_SIDE};
use crate::error::{Error, Result};
use crate::placement::Schedule::{self, Layered, Portable, Subgroup};
use crate::space::{Architecture, Order, Row};

/// The most weights that one lane of the subgroup schedule holds. The kernel names each of them,
/// and compile time grows faster than its length.
const MOST_PER_LANE: usize = 800;
/// With more, it would take thousands of steps to win back that time from the layered schedule.
const GRADIENT_PER_LANE: usize = 500;
/// That kernel also writes out each layer, and past this depth takes many seconds to compile.
const DEEP: usize = 8;

impl<'a> Session<'a> {
    /// The rows are those of the `runs`, each of which has one order and is not empty. A batch
    /// never spans two runs. With no `schedule`, the fastest is chosen.
    pub fn new(
        gpu: &'a Gpu,
        architecture: Architecture,
        runs: &[&[Row]],
        purpose: Purpose,
        schedule: Option<Schedule>,
    ) -> Result<Self> {
        Self::with_copies(gpu, architecture, &[runs.to_vec()], purpose, schedule)
    }

    /// Several networks of one shape, each with its own runs of the same lengths and orders. Only
    /// Adam works on any but the first.
    pub fn with_copies(
        gpu: &'a Gpu,
        architecture: Architecture,
        copies: &[Vec<&[Row]>],
        purpose: Purpose,
        schedule: Option<Schedule>,
    ) -> Result<Self> {
        let layout = choose(gpu, architecture, purpose, schedule)?;
        Ok(Self::with_layout(gpu, layout, copies, purpose))
    }

    /// How many networks with these runs one dispatch of the gradient can take.
    pub fn most_copies(
        gpu: &Gpu,
        architecture: Architecture,
        runs: &[&[Row]],
        schedule: Option<Schedule>,
    ) -> Result<usize> {
        let layout = choose(gpu, architecture, Purpose::Gradient, schedule)?;
        Ok(batches::most_copies(runs, &layout, gpu.kind()))
    }

    /// The longest run that stays one batch.
    pub fn longest_run(
        gpu: &Gpu,
        architecture: Architecture,
        order: Order,
        purpose: Purpose,
        schedule: Option<Schedule>,
    ) -> Result<usize> {
        Ok(batches::most_rows(&choose(gpu, architecture, purpose, schedule)?, order, purpose))
    }

    /// Whether [`Session::residuals`] passes its self-test.
    pub fn has_right_residuals(&self) -> Result<bool> {
        self_test::passes(self.gpu, self.layout, Product::Residuals)
    }
}

impl Gpu {
    /// Whether it has the features that a schedule needs.
    pub(crate) fn offers(&self, schedule: Schedule) -> bool {
        match schedule {
            Portable => true,
            Subgroup => self_test::trusted_lanes(self).is_some(),
            Layered => self.has_textures() && self.offers(Subgroup),
        }
    }

    /// The schedule for short runs of many shapes, where the usual one would mostly compile.
    pub(crate) fn schedule_for_many_shapes(&self) -> Option<Schedule> {
        (self.is_software() && self.offers(Layered)).then_some(Layered)
    }
}

fn choose(
    gpu: &Gpu,
    architecture: Architecture,
    purpose: Purpose,
    wanted: Option<Schedule>,
) -> Result<Layout> {
    let Architecture { depth, width, .. } = architecture;
    let layout = |schedule: Schedule| possible(gpu, architecture, purpose, schedule);
    let compiles_soon = || layout(Subgroup).is_some_and(|it| it.per_lane() <= GRADIENT_PER_LANE);
    let suits_subgroups = gpu.is_software() && depth <= DEEP;
    let order: &[Schedule] = match (wanted, purpose) {
        (Some(wanted), _) if layout(wanted).is_none() => {
            let (name, largest) = (&gpu.adapter().name, 4 * TEXTURE_SIDE);
            let need = match wanted {
                Subgroup => format!("subgroups, and has a limit of {MOST_PER_LANE} weights a lane"),
                _ => format!("subgroups, storage textures, and depth * width below {largest}"),
            };
            return Err(Error::Input(format!(
                "`kernels: {wanted:?}` cannot run a {depth}x{width} network on {name}: it needs {need}"
            )));
        }
        (Some(wanted), _) => &[wanted],
        (None, Purpose::Jacobian) if suits_subgroups => &[Subgroup, Portable],
        (None, Purpose::Jacobian) => &[Portable, Subgroup],
        (None, _) if suits_subgroups && compiles_soon() => &[Subgroup, Layered, Portable],
        (None, _) if gpu.is_software() => &[Layered, Portable, Subgroup],
        (None, _) => &[Portable, Layered, Subgroup],
    };
    let product = if purpose == Purpose::Gradient { Product::Gradient } else { Product::Jacobian };
    // A compiler that fails on several rows a team may get the plainer kernel right.
    let with_plainer = |layout: Layout| [layout, Layout { own: 1, ..layout }];
    for layout in order.iter().copied().filter_map(layout).flat_map(with_plainer) {
        if self_test::passes(gpu, layout, product)? {
            return Ok(layout);
        }
    }
    Err(gpu.miscomputes(&format!("a {depth}x{width} network")))
}

/// `None` if the device lacks what the schedule needs, or the network is too large for it.
fn possible(
    gpu: &Gpu,
    architecture: Architecture,
    purpose: Purpose,
    schedule: Schedule,
) -> Option<Layout> {
    let mut layout = Layout { schedule, ..Layout::portable(architecture, gpu.workgroup_memory()) };
    // On a software adapter, several rows a team would mostly add to the compile time.
    if purpose == Purpose::Gradient && !gpu.is_software() {
        layout = layout.with_several_rows(gpu.workgroup_memory());
    }
    match schedule {
        Portable => Some(layout),
        Subgroup => Some(Layout { lanes: self_test::trusted_lanes(gpu)?, ..layout })
            .filter(|layout| layout.per_lane() <= MOST_PER_LANE),
        Layered => (gpu.offers(Layered) && layout.planes() <= TEXTURE_SIDE).then_some(layout),
    }
}
