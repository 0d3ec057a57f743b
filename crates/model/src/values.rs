/// A slot's numbers, sample after sample.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Floats(Vec<f32>),
    Sums(Vec<i32>),
    Codes(Vec<i16>),
}

impl Values {
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Floats(values) => bytemuck::cast_slice_mut(values),
            Self::Sums(values) => bytemuck::cast_slice_mut(values),
            Self::Codes(values) => bytemuck::cast_slice_mut(values),
        }
    }

    /// # Panics
    /// If these are of another kind. Lowering gives each kernel the kind of operands that it needs.
    pub fn floats(&self) -> &[f32] {
        let Self::Floats(values) = self else { panic!("these values are no floats") };
        values
    }

    /// As [`Values::floats`], without a copy.
    pub fn into_floats(self) -> Vec<f32> {
        let Self::Floats(values) = self else { panic!("these values are no floats") };
        values
    }

    /// # Panics
    /// If these are of another kind. Lowering gives each kernel the kind of operands that it needs.
    pub fn sums(&self) -> &[i32] {
        let Self::Sums(values) = self else { panic!("these values are no sums") };
        values
    }

    /// # Panics
    /// If these are of another kind. Lowering gives each kernel the kind of operands that it needs.
    pub fn codes(&self) -> &[i16] {
        let Self::Codes(values) = self else { panic!("these values are no codes") };
        values
    }

    /// As [`Values::append`], for each of some slots.
    pub fn append_each(mut all: Vec<Self>, more: Vec<Self>) -> Vec<Self> {
        all.iter_mut().zip(more).for_each(|(all, more)| all.append(more));
        all
    }

    /// Adds more samples of the same slot.
    ///
    /// # Panics
    /// If they are of another kind.
    pub fn append(&mut self, more: Self) {
        match (self, more) {
            (Self::Floats(all), Self::Floats(more)) => all.extend(more),
            (Self::Sums(all), Self::Sums(more)) => all.extend(more),
            (Self::Codes(all), Self::Codes(more)) => all.extend(more),
            _ => panic!("these values come from slots of different kinds"),
        }
    }
}
