//! Memory on the device: typed buffers, and textures.

use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use wgpu::{BindingResource, BufferUsages};

use super::Gpu;

pub(super) const TEXEL: wgpu::TextureFormat = wgpu::TextureFormat::Rgba32Float;
/// Every Vulkan or Metal device has textures with sides this long.
pub const TEXTURE_SIDE: usize = 4096;

/// A storage texture with four f32 in a texel.
pub type Texture = wgpu::TextureView;

/// An array on the device. A clone is the same array.
#[derive(Clone)]
pub struct Buffer<T> {
    pub(super) raw: wgpu::Buffer,
    /// The staging buffers through which the host has read it, and which no submit is using.
    pub(super) staging: Arc<Mutex<Vec<wgpu::Buffer>>>,
    item: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub fn len(&self) -> usize {
        self.raw.size() as usize / size_of::<T>()
    }

    /// Some items, to bind by themselves. They must start at a multiple of 256 bytes.
    pub fn items(&self, items: Range<usize>) -> wgpu::BufferBinding<'_> {
        let [offset, size] = [items.start, items.len()].map(|it| (it * size_of::<T>()) as u64);
        wgpu::BufferBinding { buffer: &self.raw, offset, size: NonZeroU64::new(size) }
    }
}

/// What a kernel can bind.
pub trait Resource {
    fn binding(&self) -> BindingResource<'_>;
}

impl<T> Resource for Buffer<T> {
    fn binding(&self) -> BindingResource<'_> {
        self.raw.as_entire_binding()
    }
}

impl Resource for wgpu::BufferBinding<'_> {
    fn binding(&self) -> BindingResource<'_> {
        BindingResource::Buffer(self.clone())
    }
}

impl Resource for Texture {
    fn binding(&self) -> BindingResource<'_> {
        BindingResource::TextureView(self)
    }
}

impl Gpu {
    pub(super) fn allocate<T>(&self, label: &str, count: usize, usage: BufferUsages) -> Buffer<T> {
        let raw = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size: (count * size_of::<T>()) as u64,
            usage: usage | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        Buffer { raw, staging: Arc::default(), item: PhantomData }
    }

    /// A storage buffer of `count` zeros.
    pub(crate) fn zeros<T>(&self, label: &str, count: usize) -> Buffer<T> {
        self.allocate(label, count, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    /// The same, or `None` unless the device has the memory for it twice. What is left serves the
    /// allocations that may not fail, of this run and of those that share the device.
    pub(crate) fn try_zeros<T>(&self, label: &str, count: usize) -> Option<Buffer<T>> {
        if (count * size_of::<T>()) as u64 > self.device.limits().max_buffer_size {
            return None;
        }
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let [buffer, _spare] = [(); 2].map(|()| self.zeros(label, count));
        pollster::block_on(scope.pop()).is_none().then_some(buffer)
    }

    /// A storage buffer with these contents.
    pub(crate) fn upload<T: Pod>(&self, label: &str, contents: &[T]) -> Buffer<T> {
        let buffer = self.zeros(label, contents.len());
        self.write(&buffer, contents);
        buffer
    }

    /// On GL, the size of `T` must be a multiple of 16 bytes.
    pub(crate) fn uniform<T: Pod>(&self, label: &str, contents: &[T]) -> Buffer<T> {
        let buffer = self.allocate(label, contents.len(), BufferUsages::UNIFORM);
        self.write(&buffer, contents);
        buffer
    }

    /// Replaces the first items, after the work already submitted and before the next.
    pub(crate) fn write<T: Pod>(&self, buffer: &Buffer<T>, contents: &[T]) {
        self.write_at(buffer, 0, contents);
    }

    pub(crate) fn write_at<T: Pod>(&self, buffer: &Buffer<T>, first: usize, contents: &[T]) {
        let offset = (first * size_of::<T>()) as u64;
        self.queue.write_buffer(&buffer.raw, offset, bytemuck::cast_slice(contents));
    }

    /// A texture of zeros.
    pub(crate) fn texture(&self, label: &str, width: usize, height: usize) -> Texture {
        let (width, height) = (width as u32, height as u32);
        let descriptor = wgpu::TextureDescriptor {
            label: Some(label),
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: TEXEL,
            usage: wgpu::TextureUsages::STORAGE_BINDING,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        self.device.create_texture(&descriptor).create_view(&Default::default())
    }
}
