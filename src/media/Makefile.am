# Files, cameras and codecs, on libgpuring's public API. context.h has the rules.
AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src $(FFMPEG_CFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS)

noinst_LTLIBRARIES = libmedia.la libmedia-base.la

# These keep no state of their own, so the program and the module can each have a copy.
libmedia_base_la_SOURCES = \
	annex_b.c annex_b.h history.c history.h \
	atomic_file.c atomic_file.h clock.h context.c context.h file_sync.c file_sync.h \
	frame_clock.c frame_clock.h gpu.c gpu.h input.c input.h output.c output.h output_file.c output_file.h \
	picture.c picture.h text.c text.h url.c url.h utf8.h y4m.h y4m_header.c

libmedia_la_SOURCES = \
	camera_list.c camera_list.h \
	clip.c clip.h clip_file.c clip_file.h clip_report.h decode_gpu.c decode_gpu.h \
	feed.c feed.h ffmpeg_module.c ffmpeg_module.h \
	pace.c pace.h pattern_source.c raw_source.c \
	ring_attach.c ring_attach.h ring_writer.c ring_writer.h source.c source.h source_spec.h \
	y4m_reader.c y4m_source.c
libmedia_la_LIBADD = libmedia-base.la

if HAVE_FFMPEG
pkglib_LTLIBRARIES = ffmpeg.la
ffmpeg_la_SOURCES = \
	ffmpeg/camera_clock.c ffmpeg/camera_clock.h ffmpeg/compat.h ffmpeg/damage.c ffmpeg/damage.h \
	ffmpeg/decoder.c ffmpeg/decoder.h ffmpeg/demuxer.c ffmpeg/demuxer.h ffmpeg/encoded_source.c \
	ffmpeg/file_demuxer.c ffmpeg/image_writer.c ffmpeg/image_writer.h ffmpeg/live.c ffmpeg/live.h \
	ffmpeg/log.c ffmpeg/log.h ffmpeg/module.c ffmpeg/network_demuxer.c ffmpeg/nvdec.c ffmpeg/nvdec.h \
	ffmpeg/openssl_checks.c ffmpeg/openssl_checks.h ffmpeg/tls.c ffmpeg/tls.h \
	ffmpeg/orientation.c ffmpeg/orientation.h ffmpeg/packet.h ffmpeg/pixels.c ffmpeg/pixels.h \
	ffmpeg/still.c ffmpeg/still.h ffmpeg/v4l2_demuxer.c ffmpeg/video_encoder.c ffmpeg/video_encoder.h \
	ffmpeg/video_writer.c ffmpeg/video_writer.h ffmpeg/whole_file.c ffmpeg/whole_file.h
ffmpeg_la_SOURCES += ffmpeg/hardware.c ffmpeg/hardware.h ffmpeg/vulkan.h
ffmpeg_la_SOURCES += coded_packet.h ffmpeg/packet_decoder.c ffmpeg/packet_decoder.h
ffmpeg_la_SOURCES += ffmpeg/heif.c ffmpeg/heif.h ffmpeg/tile_grid.c ffmpeg/tile_grid.h
ffmpeg_la_SOURCES += ffmpeg/tiff.c ffmpeg/tiff.h ffmpeg/web_pictures.c ffmpeg/web_pictures.h
ffmpeg_la_SOURCES += ffmpeg/muxer.c ffmpeg/muxer.h ffmpeg/packet_muxer.c ffmpeg/packet_muxer.h \
	ffmpeg/packet_tap.c ffmpeg/packet_tap.h
if HAVE_VULKAN
ffmpeg_la_SOURCES += \
	ffmpeg/vulkan.c ffmpeg/vulkan_copy.c ffmpeg/vulkan_copy.h ffmpeg/vulkan_device.c ffmpeg/vulkan_device.h \
	ffmpeg/vulkan_work.c ffmpeg/vulkan_work.h
else
ffmpeg_la_SOURCES += ffmpeg/no_vulkan.c
endif
ffmpeg_la_LIBADD = libmedia-base.la $(top_builddir)/src/lib/libgpuring.la $(FFMPEG_LIBS)
ffmpeg_la_LDFLAGS = -module -avoid-version -shared -export-symbols-regex '^gpuring_ffmpeg_module$$'

# The module is looked for beside libgpuring, so give the build tree the installed layout.
module_link = $(top_builddir)/src/lib/.libs/gpuring/ffmpeg.so
all-local: ffmpeg.la
	@$(MKDIR_P) $(dir $(module_link)) && ln -sf ../../../media/.libs/ffmpeg.so $(module_link)
CLEANFILES = $(module_link)

# Nothing links the module, so its libtool archive is of no use.
install-exec-hook:
	rm -f '$(DESTDIR)$(pkglibdir)/ffmpeg.la'
uninstall-hook:
	rm -f '$(DESTDIR)$(pkglibdir)/ffmpeg.so'
endif
