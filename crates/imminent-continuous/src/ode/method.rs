//! The integration methods.

/// An integration method. The quantized state methods step each state by itself, and the classic methods step all
/// states at once.
///
/// ```
/// assert_eq!(imminent_continuous::ode::Method::Liqss2.name(), "liqss2");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// The explicit first-order quantized method, whose trajectories are piecewise linear.
    Qss1,
    /// The explicit second-order quantized method, whose trajectories are piecewise quadratic.
    Qss2,
    /// The explicit third-order quantized method, whose trajectories are piecewise cubic.
    Qss3,
    /// The linearly implicit first-order quantized method, for stiff systems.
    Liqss1,
    /// The linearly implicit second-order quantized method, for stiff systems.
    Liqss2,
    /// The linearly implicit third-order quantized method, for stiff systems.
    Liqss3,
    /// The explicit Runge-Kutta method of Tsitouras, for smooth systems.
    Tsit45,
    /// Backward differentiation formulas with a sparse Jacobian, for stiff systems and algebraic equations.
    Bdf,
    /// Chooses `Qss3`, `Liqss3`, `Tsit45` or `Bdf` from the system's size, sparsity and stiffness.
    #[default]
    Auto,
}

impl Method {
    /// All methods, in the order of their declaration.
    pub const ALL: [Method; 9] = {
        use Method::*;
        [Qss1, Qss2, Qss3, Liqss1, Liqss2, Liqss3, Tsit45, Bdf, Auto]
    };

    /// Returns the method's name in a model file.
    pub fn name(self) -> &'static str {
        ["qss1", "qss2", "qss3", "liqss1", "liqss2", "liqss3", "tsit45", "bdf", "auto"][self as usize]
    }

    /// Returns the highest order that the method uses. The step count of a method of order n is about proportional
    /// to the tolerance to the power −1/n.
    pub fn order(self) -> usize {
        if self.is_quantized() { self as usize % 3 + 1 } else { 5 }
    }

    /// Returns whether the method is always implicit, and therefore suitable for stiff systems.
    pub fn is_implicit(self) -> bool {
        matches!(self, Method::Liqss1 | Method::Liqss2 | Method::Liqss3 | Method::Bdf)
    }

    /// Returns whether this is one of the six quantized state methods.
    pub fn is_quantized(self) -> bool {
        !matches!(self, Method::Tsit45 | Method::Bdf | Method::Auto)
    }
}
