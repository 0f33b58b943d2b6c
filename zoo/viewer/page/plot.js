// The zoomable picture: Bokeh fetches and draws each layer as a pyramid of squares.

import { link } from "./server.js";

const ANNOTATION_COLOURS = ["#0057ff", "#00b8c4", "#7a00e0", "#009e73", "#8c564b", "#e6007e"];

/** Each class of annotation, with its colour. */
export function annotationColours(scene) {
  const names = [...new Set(scene.annotations.map(({ name }) => name))].sort();
  return new Map(names.map((name, at) => [name, ANNOTATION_COLOURS[at % ANNOTATION_COLOURS.length]]));
}

/** Nothing is fetched ahead: Bokeh would ask for four times the view, and beyond the last level. */
class Pyramid extends Bokeh.WMTSTileSource {
  children_by_tile_xyz() {
    return [];
  }
}

function pyramid(scene, query) {
  const [left, top] = scene.bounds;
  const side = scene.square * 2 ** scene.levels;
  // Bokeh enlarges a square up to twice before it takes the next level. It is told that squares
  // are smaller than they are, so that they stay sharp.
  const stated = scene.square * (devicePixelRatio > 1.4 ? 0.5 : 0.7);
  return new Pyramid({
    url: `${link("square", query)}&level={Z}&column={X}&row={Y}`,
    tile_size: stated,
    initial_resolution: side / stated,
    x_origin_offset: -left,
    y_origin_offset: top + side,
    max_zoom: scene.levels,
    wrap_around: false,
  });
}

function outlines(scene) {
  const colours = annotationColours(scene);
  const rings = scene.annotations.flatMap(({ name, rings }) => rings.map((ring) => ({ name, ring })));
  const data = {
    xs: rings.map(({ ring }) => ring.map(([x]) => x)),
    ys: rings.map(({ ring }) => ring.map(([, y]) => -y)),
    colour: rings.map(({ name }) => colours.get(name)),
  };
  const [xs, ys, line_color] = Object.keys(data).map((field) => ({ field }));
  return new Bokeh.GlyphRenderer({
    data_source: new Bokeh.ColumnDataSource({ data }),
    glyph: new Bokeh.MultiLine({ xs, ys, line_color, line_width: 2 }),
  });
}

export class SlidePlot {
  /** `query` names the model, the case and the class. */
  constructor(place, scene, query, camera) {
    this.layers = Object.fromEntries(scene.layers.map((layer) => [
      layer,
      new Bokeh.TileRenderer({ tile_source: pyramid(scene, { ...query, layer }), smoothing: layer === "picture" }),
    ]));
    this.pyramids = Object.values(this.layers);
    if (scene.annotations.length) this.layers.annotations = outlines(scene);
    const zoom = new Bokeh.WheelZoomTool({ speed: 1 / 300, zoom_on_axis: false });
    const [x_range, y_range] = camera.ranges();
    const plot = new Bokeh.Plot({
      x_range,
      y_range,
      width: camera.width,
      height: camera.height,
      min_border: 0,
      outline_line_width: 0,
      background_fill_color: scene.is_dark ? "black" : "white",
      toolbar_location: null,
      toolbar: new Bokeh.Toolbar({ tools: [new Bokeh.PanTool(), zoom], active_scroll: zoom }),
      context_menu: null,
      renderers: Object.values(this.layers),
    });
    this.shown = Bokeh.Plotting.show(plot, place);
  }

  setLayers(off, opacity) {
    for (const [name, layer] of Object.entries(this.layers)) layer.visible = !off.includes(name);
    this.layers.heat?.setv({ alpha: opacity });
  }

  /** Whether squares are still awaited, and the address of one that failed, if any has. */
  progress() {
    const layers = this.pyramids.filter((layer) => layer.visible);
    const squares = layers.map(({ tile_source }) => [...tile_source.tiles.values()]);
    const failed = squares[0]?.find((square) => square.finished && !square.loaded);
    return {
      isLoading: squares.some((own) => !own.length || own.some((one) => !one.loaded && !one.finished)),
      failed: failed && layers[0].tile_source.get_image_url(...failed.normalized_coords),
    };
  }

  async remove() {
    const view = await this.shown;
    view.model.document.clear();
    view.remove();
  }
}
