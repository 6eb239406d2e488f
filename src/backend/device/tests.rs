mod algebra;
mod kernels;
mod shaders;
