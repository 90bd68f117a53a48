//! k-means and Gaussian mixtures.

use std::sync::Arc;

use numpy::ndarray::ArrayView2;
use pyo3::prelude::*;
use spkengine_core::gmm::{self, Start, Stats};
use spkengine_core::kmeans::{self as clustering, Clustering, Init, Stop};
use spkengine_core::{Error, Frames, Result};

use crate::call::{Matrix, Output, Vector, computed, isa, output, released};

/// Counts, first-order sums and perhaps second-order sums.
type Sums<'py> = (Vector<'py, f64>, Matrix<'py, f64>, Option<Matrix<'py, f64>>);

fn stats((counts, first, second): Sums) -> Stats {
    let second = second.map(|second| second.as_array().to_owned());
    Stats {
        counts: counts.as_array().to_owned(),
        first: first.as_array().to_owned(),
        second,
        log_likelihood: 0.0,
    }
}

#[pyclass(frozen)]
pub struct Gmm(pub Arc<gmm::Gmm>);

impl From<gmm::Gmm> for Gmm {
    fn from(gmm: gmm::Gmm) -> Self {
        Self(Arc::new(gmm))
    }
}

#[pymethods]
impl Gmm {
    #[new]
    fn new(py: Python, simd: &str, weights: Vector, means: Matrix, variances: Matrix) -> PyResult<Self> {
        let (isa, weights, means, variances) =
            (isa(simd)?, weights.as_array(), means.as_array(), variances.as_array());
        released(py, || {
            gmm::Gmm::new(isa, weights.to_owned(), means.to_owned(), variances.to_owned()).map(Self::from)
        })
    }

    fn weights<'py>(&self, py: Python<'py>) -> Output<'py> {
        output(py, self.0.weights().clone())
    }

    fn means<'py>(&self, py: Python<'py>) -> Output<'py> {
        output(py, self.0.means().clone())
    }

    fn variances<'py>(&self, py: Python<'py>) -> Output<'py> {
        output(py, self.0.variances().clone())
    }

    fn log_likelihood<'py>(&self, py: Python<'py>, frames: Matrix) -> PyResult<Output<'py>> {
        let frames = frames.as_array();
        computed(py, || self.0.log_likelihood(Frames::new("frames", frames)?))
    }

    fn stats<'py>(
        &self,
        py: Python<'py>,
        frames: Matrix,
        second_order: bool,
    ) -> PyResult<(Output<'py>, Output<'py>, Option<Output<'py>>, f64)> {
        let frames = frames.as_array();
        let Stats { counts, first, second, log_likelihood } =
            released(py, || self.0.stats(Frames::new("frames", frames)?, second_order))?;
        Ok((output(py, counts), output(py, first), second.map(|second| output(py, second)), log_likelihood))
    }

    fn segment_stats<'py>(
        &self,
        py: Python<'py>,
        frames: Matrix,
        segments: Matrix<usize>,
    ) -> PyResult<(Output<'py>, Output<'py>)> {
        let frames = frames.as_array();
        let segments: Vec<_> =
            segments.as_slice()?.as_chunks().0.iter().map(|&[start, end]| start..end).collect();
        let (counts, first) =
            released(py, || self.0.segment_stats(Frames::new("frames", frames)?, &segments))?;
        Ok((output(py, counts), output(py, first)))
    }

    fn updated(&self, py: Python, sums: Sums, variance_floor: f64) -> PyResult<Self> {
        let stats = stats(sums);
        released(py, || self.0.updated(&stats, variance_floor).map(Self::from))
    }

    fn adapted(&self, py: Python, sums: Sums, relevance: f64) -> PyResult<Self> {
        let stats = stats(sums);
        released(py, || self.0.adapted(&stats, relevance).map(Self::from))
    }
}

/// The `init` argument, as Python gives it.
#[derive(FromPyObject)]
pub enum InitArgument<'py> {
    Name(String),
    Centroids(Matrix<'py>),
    Model(Bound<'py, Gmm>),
}

/// The same, in a form that may be used without the GIL.
enum InitView<'a> {
    Name(&'a str),
    Centroids(ArrayView2<'a, f32>),
    Model(&'a gmm::Gmm),
}

impl InitArgument<'_> {
    fn view(&self) -> InitView<'_> {
        match self {
            Self::Name(name) => InitView::Name(name),
            Self::Centroids(centroids) => InitView::Centroids(centroids.as_array()),
            Self::Model(gmm) => InitView::Model(&gmm.get().0),
        }
    }
}

impl<'a> InitView<'a> {
    fn clusters(self) -> Result<Init<'a>> {
        match self {
            Self::Name("k-means++") => Ok(Init::PlusPlus),
            Self::Name("k-means||") => Ok(Init::Parallel),
            Self::Name("random") => Ok(Init::Random),
            Self::Centroids(centroids) => Frames::new("init", centroids).map(Init::Given),
            _ => Err(Error::Argument(
                "init must be k-means++, k-means||, random or an array of centroids".into(),
            )),
        }
    }
}

fn clustered(
    py: Python<'_>,
    work: impl FnOnce() -> Result<Clustering> + Send,
) -> PyResult<(Output<'_>, f64, usize)> {
    let Clustering { centroids, inertia, iterations } = released(py, work)?;
    Ok((output(py, centroids), inertia, iterations))
}

#[pyfunction]
pub fn kmeans<'py>(
    py: Python<'py>,
    simd: &str,
    frames: Matrix,
    clusters: usize,
    init: InitArgument,
    stop: (usize, f64),
    seed: u64,
) -> PyResult<(Output<'py>, f64, usize)> {
    let (isa, frames, init) = (isa(simd)?, frames.as_array(), init.view());
    clustered(py, || {
        clustering::kmeans(
            isa,
            Frames::new("frames", frames)?,
            clusters,
            init.clusters()?,
            stopping(stop),
            seed,
        )
    })
}

#[pyfunction]
pub fn lbg<'py>(
    py: Python<'py>,
    simd: &str,
    frames: Matrix,
    clusters: usize,
    epsilon: f32,
    stop: (usize, f64),
) -> PyResult<(Output<'py>, f64, usize)> {
    let (isa, frames) = (isa(simd)?, frames.as_array());
    clustered(py, || clustering::lbg(isa, Frames::new("frames", frames)?, clusters, epsilon, stopping(stop)))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn fit_gmm(
    py: Python,
    simd: &str,
    frames: Matrix,
    components: usize,
    init: InitArgument,
    stop: (usize, f64),
    variance_floor: f64,
    seed: u64,
) -> PyResult<Gmm> {
    let (isa, frames, init) = (isa(simd)?, frames.as_array(), init.view());
    released(py, || {
        let start = match init {
            InitView::Model(gmm) => Start::Model(gmm),
            other => Start::Clusters(other.clusters()?),
        };
        gmm::fit(isa, Frames::new("frames", frames)?, components, start, stopping(stop), variance_floor, seed)
            .map(Gmm::from)
    })
}

fn stopping((iterations, tolerance): (usize, f64)) -> Stop {
    Stop { iterations, tolerance }
}
