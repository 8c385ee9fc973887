//! Runs a closure when a scope ends, be it by a return, a panic or a dropped future.

pub struct OnDrop<F: Fn()>(pub F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
