//! Quadrature on the part of a box that lies in a shape, from the chords of lines along an axis.
//! On a whole box it is the tensor product of Gauss rules.

use glam::DVec3;

use super::{Bounds, Segment, Shape};
use crate::gauss::Nodes;
use crate::seed::golden;
use crate::site::Site;

/// Sites, each with the length, area or volume that it stands for.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub sites: Vec<Site>,
    pub weights: Vec<f64>,
}

impl Extend<(Site, f64)> for Rule {
    fn extend<I: IntoIterator<Item = (Site, f64)>>(&mut self, nodes: I) {
        for (site, weight) in nodes {
            self.sites.push(site);
            self.weights.push(weight);
        }
    }
}

impl FromIterator<(Site, f64)> for Rule {
    fn from_iter<I: IntoIterator<Item = (Site, f64)>>(nodes: I) -> Self {
        let mut rule = Self::default();
        rule.extend(nodes);
        rule
    }
}

impl Rule {
    /// On the parts of some `lines` that `chords` gives. A whole line gets `count` nodes.
    pub fn along(
        lines: impl Iterator<Item = (Segment, f64)>,
        count: Nodes,
        chords: impl Fn(Segment) -> Vec<[f64; 2]>,
    ) -> Self {
        let mut rule = Self::default();
        for (line, area) in lines {
            for chord in chords(line) {
                let nodes = count.for_share(chord[1] - chord[0]).between(chord);
                let weight = area * line.step().length();
                rule.extend(nodes.map(|(t, share)| (line.at(t).into(), share * weight)));
            }
        }
        rule
    }

    /// The surface of a shape in space, within a box or up to `slack` beyond its faces. The lines
    /// along axis a take the share n_a^2 of each bit of it, and these shares sum to 1.
    pub fn on_surface(shape: &Shape, window: Bounds, count: Nodes, slack: f64) -> Self {
        let mut rule = Self::default();
        for axis in 0..3 {
            let step = DVec3::AXES[axis];
            let margin = slack / (window.extent()[axis] + 2.0 * slack);
            for (Segment { from, to }, area) in window.lines(axis, count) {
                let line = Segment { from: from - slack * step, to: to + slack * step };
                for [enter, leave] in shape.chords(line, slack) {
                    let ends = [(enter, -1.0), (leave, 1.0)].into_iter();
                    let is_within = leave > 2.0 * margin && enter < 1.0 - 2.0 * margin;
                    for (t, sign) in ends.filter(|&(t, _)| is_within && 0.0 < t && t < 1.0) {
                        let normal = shape.normal_near(line.at(t));
                        let (site, along) = (Site::from(line.at(t)), normal[axis]);
                        let site = Site { normal: sign * along.signum() * normal, ..site };
                        rule.extend((along != 0.0).then_some((site, area * along.abs())));
                    }
                }
            }
        }
        rule
    }

    pub fn nodes(&self) -> impl Iterator<Item = (Site, f64)> {
        self.sites.iter().copied().zip(self.weights.iter().copied())
    }

    pub fn keeping(&self, keep: impl Fn(Site) -> bool) -> Self {
        self.nodes().filter(|node| keep(node.0)).collect()
    }

    /// About `most` of its nodes, which stand for the same measure.
    pub fn thinned(&self, most: usize) -> Self {
        let share = most as f64 / self.sites.len() as f64;
        let kept: Self =
            self.nodes().enumerate().filter(|it| golden(it.0) < share).map(|it| it.1).collect();
        let factor = self.weights.iter().sum::<f64>() / kept.weights.iter().sum::<f64>();
        kept.nodes().map(|(site, weight)| (site, factor * weight)).collect()
    }

    pub fn points(&self) -> Vec<DVec3> {
        self.sites.iter().map(|site| site.point).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }
}

impl Bounds {
    /// [`Bounds::lines`] in the plane, with a rule of their own between each two rising `breaks`.
    pub fn broken_lines(self, axis: usize, count: Nodes, breaks: &[f64]) -> Vec<(Segment, f64)> {
        let other = 1 - axis;
        let ends = [&[self.min[other]], breaks, &[self.max[other]]].concat();
        let strips = ends.array_windows().flat_map(|&[from, to]| {
            let strip = self.split(other, from)[1].split(other, to)[0];
            strip.lines(axis, count.for_share((to - from) / self.extent()[other]))
        });
        strips.collect()
    }

    /// The lines across it along an axis, at the Gauss nodes of its other axes, with their weights.
    pub fn lines(self, axis: usize, count: Nodes) -> impl Iterator<Item = (Segment, f64)> {
        let [first, second] = [1, 2].map(|turn| (axis + turn) % 3);
        let nodes = move |axis: usize| match self.extent()[axis] > 0.0 {
            true => count.between([self.min[axis], self.max[axis]]).collect(),
            false => vec![(self.min[axis], 1.0)],
        };
        let inner: Vec<(f64, f64)> = nodes(second);
        nodes(first).into_iter().flat_map(move |(a, outer)| {
            inner.clone().into_iter().map(move |(b, weight)| {
                let Bounds { min, max } = self.slice(first, a).slice(second, b);
                (Segment { from: min, to: max }, outer * weight)
            })
        })
    }
}

/// The ranges that two rising lists of ranges share.
pub fn common_chords(first: &[[f64; 2]], second: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let both = first.iter().flat_map(|a| second.iter().map(|b| [a[0].max(b[0]), a[1].min(b[1])]));
    both.filter(|[from, to]| from < to).collect()
}
