import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "See how a model uses its training data",
    "These recurrent models look up the training example nearest to your photo or review, and "
    "read its caption or label as a second input. At every word they split their attention "
    "between your input (blue) and that retrieved example (orange). Because the neighbor is an "
    "input, you can change it and watch the answer change.",
)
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
if st.button("Take the five-step tour", type="primary", icon=":material/explore:"):
    st.switch_page(navigation.page("tour"))

WAYS_IN = {
    "photos": ("Photos", "Caption a photo, see where the model looked, and swap its neighbor."),
    "reviews": ("Reviews", "Classify a review, and find the words that carry the answer."),
    "code": ("Code", "Write a Java class's comment, and see which code each word drew on."),
    "digits": ("Digits", "Watch four LSTMs make up their minds, one shuffled pixel at a time."),
    "neighbors": ("Neighbors", "Browse a memory as a map, and walk from example to example."),
    "edit_memory": ("Edit memory", "Add, remove or relabel examples, with no training."),
    "hidden_states": ("Hidden states", "See exposure bias, and what ARNet does about it."),
    "compare": ("Compare", "Send one input through up to four variants, side by side."),
    "results": ("Results", "Test scores with intervals, beside the published ones."),
    "your_data": ("Your data", "Audit your own table or photos. Does retrieval help there?"),
}
ways = list(WAYS_IN.items())
for row in (ways[:5], ways[5:]):
    for column, (name, (title, sentence)) in zip(st.columns(5, border=True), row, strict=True):
        with column:
            navigation.link(name, f"**{title}**")
            st.caption(sentence)
