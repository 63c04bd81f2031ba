AM_CPPFLAGS = $(GPURING_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)
LDADD = $(top_builddir)/src/lib/libgpuring.la

check_PROGRAMS = producer consumer

if HAVE_CUDA_EXAMPLES
check_PROGRAMS += image-writer image-resizer image-graph cloud-loader cloud-stage cloud-reader
endif
CUDA_LDADD = $(LDADD) -L$(CUDART_LIBDIR) -lcudart_static -lstdc++
image_writer_SOURCES = image-writer.cu
image_writer_LDADD = $(CUDA_LDADD)
image_resizer_SOURCES = image-resizer.cu
image_resizer_LDADD = $(CUDA_LDADD)
image_graph_SOURCES = image-graph.cu
image_graph_LDADD = $(CUDA_LDADD)
cloud_loader_SOURCES = cloud-loader.cu
cloud_loader_LDADD = $(CUDA_LDADD)
cloud_stage_SOURCES = cloud-stage.cu
cloud_stage_LDADD = $(CUDA_LDADD)
cloud_reader_SOURCES = cloud-reader.cu
cloud_reader_LDADD = $(CUDA_LDADD)

.cu.o:
	$(AM_V_GEN)$(NVCC_PATH) $(GPURING_NVCCFLAGS) -O2 -I$(top_srcdir)/include -c -o $@ $<

image-writer.o image-resizer.o image-graph.o cloud-loader.o cloud-stage.o cloud-reader.o: \
	example.h $(top_srcdir)/include/gpuring.h

if HAVE_EGL
check_PROGRAMS += gl-renderer
endif
gl_renderer_CFLAGS = $(AM_CFLAGS) $(EGL_CFLAGS)
gl_renderer_LDADD = $(LDADD) $(EGL_LIBS)

TESTS = run.sh
EXTRA_DIST = example.h run.sh
CLEANFILES = render.ppm
