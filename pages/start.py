import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "See how a model uses its training data",
    "These models look up the training examples nearest to your photo or review, and read their "
    "captions or labels as a second input. At every word they split their attention between your "
    "input (blue) and those neighbors (orange). Change a neighbor, and watch the answer change.",
)
with st.container(horizontal=True):
    if st.button("Take the five-step tour", type="primary", icon=":material/explore:"):
        st.switch_page(navigation.page("tour"))
    if st.button("Try your own photo", icon=":material/photo_camera:"):
        st.switch_page(navigation.page("photos"))
live = st.container(key="live")
st.html("""
<div class="drawing" role="img" aria-label="Your input and its neighbor's target both feed an LSTM">
  <div class="box">Your photo or review</div><div class="arrow"></div>
  <div class="lanes">
    <div class="lane">
      <div class="box input"><b>The input</b><small>its regions, or its words</small></div>
    </div>
    <div class="lane">
      <div class="box retrieved">Memory<small>finds the nearest training example</small></div>
      <div class="arrow"></div>
      <div class="box retrieved"><b>Its caption or label</b><small>which you can swap</small></div>
    </div>
  </div>
  <div class="arrow"></div>
  <div class="box">LSTM
    <div class="bars">
      <i style="height:90%"></i><i style="height:15%"></i><i style="height:60%"></i>
      <i style="height:45%"></i><i style="height:75%"></i><i style="height:30%"></i>
    </div>
    <small>weighs the two</small>
  </div>
  <div class="arrow"></div><div class="box">The answer</div>
</div>""")

WAYS_IN = {
    "photos": ("Photos", "Caption a photo, see where the model looked, and swap its neighbor."),
    "reviews": ("Reviews", "Classify a review, and find the words that carry the answer."),
    "code": ("Code", "Write a Java class's comment, and see which code each word drew on."),
    "digits": ("Digits", "Watch four LSTMs make up their minds, one shuffled pixel at a time."),
    "neighbors": ("Neighbors", "Browse a memory as a map, and walk from example to example."),
    "edit_memory": ("Edit memory", "Add, remove or relabel examples, with no training."),
    "hidden_states": ("Hidden states", "See exposure bias, and what ARNet does about it."),
    "compare": ("Compare", "Send one input through several models, side by side."),
    "results": ("Results", "Test scores with intervals, beside the published ones."),
    "your_data": ("Your data", "Audit your own table or photos. Does retrieval help there?"),
}
ways = list(WAYS_IN.items())
for row in (ways[:5], ways[5:]):
    for column, (name, (title, sentence)) in zip(st.columns(5, border=True), row, strict=True):
        with column:
            navigation.link(name, f"**{title}**")
            st.caption(sentence)


@st.fragment(run_every=0.5)
def wait_for_the_browser() -> None:
    """Loading the model would hold up the text, so it waits until the browser calls back."""
    if st.session_state.get("start-drawn"):
        st.rerun()
    st.session_state["start-drawn"] = True


with live:
    if st.session_state.get("start-drawn"):
        with st.spinner("Loading a live example"):
            from retaug.ui.explain import example
        example.draw()
    else:
        wait_for_the_browser()
