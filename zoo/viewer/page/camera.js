// The part of the slide that is in sight. Panes share one camera, which locks them together.
// A view is its centre in level-0 pixels, and `scale`: how many of them one screen pixel spans.
// Bokeh's y axis points up, so its y is minus the slide's.

const FINEST = 1 / 8;
const FLIGHT = 450; // milliseconds

export class Camera {
  /** `moved` is called after every change of the view. */
  constructor(bounds, width, height, view, moved) {
    const [left, top, across, down] = bounds;
    const scale = 1.03 * Math.max(across / width, down / height);
    Object.assign(this, { width, height, whole: { x: left + across / 2, y: top + down / 2, scale } });
    this.limits = [Math.min(FINEST, scale / 4), 2 * scale];
    [this.x, this.y] = [new Bokeh.Range1d(), new Bokeh.Range1d()];
    this.jump(view ?? this.whole);
    for (const range of [this.x, this.y]) range.change.connect(moved);
  }

  /** New ranges that follow the camera and move it. Two plots cannot hold the same ones. */
  ranges() {
    const ends = ({ start, end }) => ({ start, end });
    return [[this.x, this.width], [this.y, this.height]].map(([own, side]) => {
      const [min_interval, max_interval] = [side * this.limits[0] * 0.999, side * this.limits[1] * 1.001];
      const range = new Bokeh.Range1d({ ...ends(own), min_interval, max_interval });
      range.change.connect(() => own.setv(ends(range)));
      own.change.connect(() => range.setv(ends(own)));
      return range;
    });
  }

  get view() {
    const { x, y } = this;
    return { x: (x.start + x.end) / 2, y: -(y.start + y.end) / 2, scale: (x.end - x.start) / this.width };
  }

  /** The slide's x and y at a place in a pane. */
  pointAt(left, top) {
    const { scale } = this.view;
    return { x: this.x.start + left * scale, y: top * scale - this.y.end };
  }

  jump({ x, y, scale }) {
    const half = Math.min(Math.max(scale, this.limits[0]), this.limits[1]) / 2;
    this.x.setv({ start: x - half * this.width, end: x + half * this.width });
    this.y.setv({ start: -y - half * this.height, end: -y + half * this.height });
  }

  fly(to) {
    const [from, began] = [this.view, performance.now()];
    const duration = matchMedia("(prefers-reduced-motion)").matches ? 1 : FLIGHT;
    const frame = () => {
      const share = Math.min(1, (performance.now() - began) / duration);
      const scale = from.scale * (to.scale / from.scale) ** share;
      // Moving in step with the scale keeps the destination on the screen while zooming in.
      const isLevel = Math.abs(to.scale / from.scale - 1) < 0.01;
      const moved = isLevel ? share : (scale - from.scale) / (to.scale - from.scale);
      this.jump({ x: from.x + moved * (to.x - from.x), y: from.y + moved * (to.y - from.y), scale });
      this.flight = share < 1 ? requestAnimationFrame(frame) : undefined;
    };
    this.stop();
    frame();
  }

  zoom(factor) {
    this.jump({ ...this.view, scale: this.view.scale / factor });
  }

  stop() {
    cancelAnimationFrame(this.flight);
    this.flight = undefined;
  }
}
