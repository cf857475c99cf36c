package org.example.cache;

import java.util.LinkedHashMap;
import java.util.Map;

public class RecentCache<K, V> extends LinkedHashMap<K, V> {
    private final int maxSize;

    public RecentCache(int maxSize) {
        super(16, 0.75f, true);
        this.maxSize = maxSize;
    }

    @Override
    protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
        return size() > maxSize;
    }
}
